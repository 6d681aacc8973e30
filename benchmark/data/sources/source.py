"""A source of data as planning sees it, and the source for data that comes as ready arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...utils.hashing import array_digest
from ..cache import Inputs
from ..collection import Collection
from ..dataset import Dataset, Integers
from ..images.pixels import Resizing
from ..preprocessing import Preprocessing
from .annotated import Annotated
from .arrays import array_collection
from .leakage import copies_among, separate
from .summary import Summary, heading


@dataclass(frozen=True)
class Requirements:
    """How a recipe wants the data."""

    resizing: Resizing
    # Image files are enlarged to the resizing, if they are smaller.
    exact: bool
    # Without a test set, a part of the samples becomes one.
    hold_out: bool
    # If not, columns of text are left out.
    reads_text: bool = False


@dataclass(frozen=True)
class LoadedData:
    """`train` and `test` hold the inputs, perhaps in the cache. `dataset` holds the rest."""

    dataset: Dataset
    train: Inputs
    test: Inputs
    preprocessing: Preprocessing
    summary: Summary


@dataclass(frozen=True)
class Overlap:
    """What an audit needs to find duplicates."""

    # A number for each training sample and then each test sample, which copies share.
    copies: Integers
    test: Collection | None = None
    test_inputs: Inputs | None = None


class Source(Protocol):
    name: str
    recipe: str
    # It was read from the user's files or objects.
    is_users: bool
    # What `run` compares by default. The user's own labels are noisy as they are.
    usual_noise: str
    annotated: Annotated | None
    # The options that open it again, where its name alone does not. None stands for an object.
    options: dict[str, Any]
    # The tables and arrays that it was read from.
    files: list[Path]

    @property
    def train(self) -> Collection: ...

    def load(self, wanted: Requirements) -> LoadedData: ...

    def overlap(self, preprocessing: Preprocessing, with_test: bool) -> Overlap: ...


class ArraySource:
    is_users = False
    usual_noise = "sym:0.2,0.5"
    annotated: Annotated | None = None

    def __init__(
        self,
        name: str,
        recipe: str,
        load: Callable[[], Dataset],
        known: bool,
        standard: bool,
        tested: bool,
    ) -> None:
        """A `standard` set stays as published, copies and all, so that results on it compare."""
        self.name, self.recipe, self._load = name, recipe, load
        self._standard, self._tested = standard, tested
        self.options: dict[str, Any] = {} if known else {"datasets": None}
        self.files: list[Path] = []

    @cached_property
    def _separated(self) -> tuple[Dataset, Summary]:
        dataset = self._load()
        count, classes = len(dataset.train_labels), dataset.class_names or dataset.num_classes
        facts = [Preprocessing.of_array(dataset.train_inputs).describe()]
        facts += [f"Test set: {len(dataset.test_labels):,} samples."] * self._tested
        summary = Summary(heading(self.name, count, classes), facts)
        if self._standard:
            return dataset, summary
        copies = _copies([dataset.train_inputs, *[dataset.test_inputs] * self._tested])
        found = separate(self.name, count, copies, dataset.groups)
        dataset = replace(dataset, groups=found.groups)
        if found.rows is not None:
            names = ("train_inputs", "train_labels", "true_labels", "groups")
            present = {each: getattr(dataset, each) for each in names}
            kept: dict[str, Any] = {
                name: np.asarray(each)[found.rows]
                for name, each in present.items()
                if each is not None
            }
            dataset = replace(dataset, **kept)
        return dataset, replace(summary, facts=facts + found.facts, left_out=found.left_out)

    @cached_property
    def train(self) -> Collection:
        dataset, _ = self._separated
        return array_collection(self.name, dataset.train_inputs, dataset.train_labels)

    def load(self, wanted: Requirements) -> LoadedData:
        dataset, summary = self._separated
        train, test = (Inputs(each, "") for each in (dataset.train_inputs, dataset.test_inputs))
        return LoadedData(
            dataset, train, test, Preprocessing.of_array(dataset.train_inputs), summary
        )

    def overlap(self, preprocessing: Preprocessing, with_test: bool) -> Overlap:
        dataset, _ = self._separated
        test = array_collection(f"{self.name} (test)", dataset.test_inputs, dataset.test_labels)
        copies = _copies([dataset.train_inputs, dataset.test_inputs])
        return Overlap(copies, test, Inputs(dataset.test_inputs, array_digest(dataset.test_inputs)))


def _copies(arrays: list[NDArray[Any]]) -> Integers:
    if arrays[0].ndim == 2:
        return copies_among([pd.DataFrame(each, copy=False) for each in arrays])
    return copies_among([Inputs(each, "") for each in arrays])
