"""The two kinds of data set: one that comes whole, and the user's files and objects."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from dat_bench.data.dataset import Dataset, Integers
from dat_bench.data.splits import stratified_order
from dat_bench.errors import UsageError
from dat_bench.inputs.arrays import array_collection
from dat_bench.inputs.cache import Inputs
from dat_bench.inputs.classes import Classes
from dat_bench.inputs.collection import Collection, Columns
from dat_bench.inputs.corrections import corrected
from dat_bench.inputs.features import fit_features, usable_columns
from dat_bench.inputs.images import fitted
from dat_bench.inputs.pixels import Framing
from dat_bench.inputs.preprocessing import Preprocessing
from dat_bench.inputs.reading import read_collections

log = logging.getLogger(__name__)

HELD_OUT = 0.2
# A file with one of these names is called after its folder.
_BLAND = {"train", "data", "labels", "dataset", "images", "annotations", "metadata"}


@dataclass(frozen=True)
class View:
    """How a recipe wants the data."""

    framing: Framing
    # Image files are enlarged to the framing, if they are smaller.
    exact: bool
    # Without a test set, a part of the samples becomes one.
    hold_out: bool


@dataclass(frozen=True)
class Parts:
    """A data set whose inputs are still `train` and `test`. `dataset` holds the rest."""

    dataset: Dataset
    train: Inputs
    test: Inputs
    preprocessing: Preprocessing


class Origin(Protocol):
    name: str
    recipe: str
    # The user's own labels are noisy as they are, so by default no noise is added.
    own: bool
    # The options that open it again, where its name alone does not.
    source: dict[str, Any]

    @property
    def train(self) -> Collection: ...

    def parts(self, view: View) -> Parts: ...


class Named:
    own = False

    def __init__(self, name: str, recipe: str, load: Callable[[], Dataset], known: bool) -> None:
        self.name, self.recipe, self._load = name, recipe, load
        self.source: dict[str, Any] = {} if known else {"datasets": None}

    @cached_property
    def _dataset(self) -> Dataset:
        return self._load()

    @cached_property
    def train(self) -> Collection:
        return array_collection(self.name, self._dataset.train_inputs, self._dataset.train_labels)

    def parts(self, view: View) -> Parts:
        dataset = self._dataset
        train, test = (Inputs(each, "") for each in (dataset.train_inputs, dataset.test_inputs))
        return Parts(dataset, train, test, Preprocessing.of_array(dataset.train_inputs))


class Own:
    own = True

    def __init__(
        self,
        data: Any,
        test: Any,
        columns: Columns,
        corrections: Path | None,
        source: dict[str, Any],
    ) -> None:
        self.source = source
        self.name = _name_of(data) if isinstance(data, Path) else "data"
        self.train, brought = read_collections(data, columns)
        self.recipe = self.train.kind
        test = brought if test is None else test
        columns = replace(columns, features=tuple(getattr(self.train.inputs, "columns", ())))
        self.test = None if test is None else read_test(test, columns)
        self.classes = Classes.of(self.train)
        # Held-out labels stay as given: corrected by a network, they would flatter networks.
        self._labels = self._corrected = self._numbered(self.train, self.train.labels)
        if corrections:
            self._corrected = corrected(corrections, self.train, self.classes, self._labels)
        known = self.train.true_labels is not None
        self._true = self._numbered(self.train, self.train.true_labels) if known else None
        if self.test is not None:
            self._test_labels = self._numbered(self.test, best_labels(self.test))
            _check_apart(self.train, self.test)

    def _numbered(self, owner: Collection, labels: "pd.Series[str] | None") -> Integers:
        if labels is None:
            raise UsageError(f"{owner.name} has no labels. Name them with --label-column.")
        return self.classes.number(labels, owner)

    def parts(self, view: View) -> Parts:
        rows, held = None, np.empty(0, np.int64)
        if self.test is None and view.hold_out:
            rows, held = self._held_out()
        kept = slice(None) if rows is None else rows
        preprocessing, whole = self._preprocessed(view, kept)
        truth = self._labels if self._true is None else self._true
        test, test_labels = replace(whole, rows=held), truth[held]
        if self.test is not None:
            test, test_labels = preprocessing.apply(self.test), self._test_labels
        dataset = Dataset(
            train_inputs=np.asarray(whole.array[:1]),
            train_labels=self._corrected[kept],
            test_inputs=np.asarray(whole.array[:0]),
            test_labels=test_labels,
            name=self.name,
            true_labels=None if self._true is None else self._true[kept],
            class_names=self.classes.names,
            noisy_test=self.test is None and self._true is None,
        )
        return Parts(dataset, replace(whole, rows=rows), test, preprocessing)

    def _held_out(self) -> tuple[Integers, Integers]:
        """The same for every seed. Each class keeps a sample to train on."""
        order = stratified_order(self._labels, np.random.default_rng(0))
        groups = pd.factorize(np.array(self.train.inputs, object))[0] if self.train.paths else None
        held = np.zeros(len(order), bool)
        held[order[: max(1, round(HELD_OUT * len(order)))]] = True
        if groups is not None:  # An image that is listed twice stays on one side.
            held = held[np.unique(groups, return_index=True)[1]][groups]
        held &= np.isin(self._labels, self._labels[~held])
        if not held.any():
            raise UsageError(f"{self.train.name} has too few samples to hold any out. Give --test.")
        return np.flatnonzero(~held), np.flatnonzero(held)

    def _preprocessed(self, view: View, rows: Any) -> tuple[Preprocessing, Inputs]:
        samples, given = self.train, self.train.inputs
        if isinstance(given, pd.DataFrame):
            samples = replace(samples, inputs=(usable := self._usable))
            preprocessing = Preprocessing(features=fit_features(usable, rows, samples.name))
        elif isinstance(given, list):
            framing = view.framing if view.exact else fitted(given, view.framing)
            preprocessing = Preprocessing(framing=framing, dtype="uint8")
        else:
            preprocessing = Preprocessing.of_array(given)
        return preprocessing, preprocessing.apply(samples)

    @cached_property
    def _usable(self) -> pd.DataFrame:
        return usable_columns(pd.DataFrame(self.train.inputs), self.train.name, self.train.where)


def best_labels(samples: Collection) -> "pd.Series[str] | None":
    return samples.labels if samples.true_labels is None else samples.true_labels


def read_test(data: Any, columns: Columns) -> Collection:
    """Data to score or predict on. Of data that has a test part, that part."""
    if isinstance(data, Collection):
        return data
    lenient = replace(columns, ignored=(), labelled=False)
    found, brought = read_collections(data, lenient, "test data")
    if brought is None:
        return found
    log.warning("%s has a test part, and only that is used.", data)
    return read_test(brought, columns)


def _check_apart(train: Collection, test: Collection) -> None:
    if isinstance(train.inputs, list) and isinstance(test.inputs, list):
        trained = set(train.inputs)
        for position in (at for at, file in enumerate(test.inputs) if file in trained):
            raise UsageError(f"{test.where(position)}: this test image is a training image too.")


def _name_of(path: Path) -> str:
    path = path.resolve()
    name = path.name if path.is_dir() else path.stem
    return path.parent.name or name if name.lower() in _BLAND else name
