"""The user's files and objects as a data set."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...config.data_options import Columns
from ...utils.errors import UsageError
from ...utils.naming import counted
from ..collection import Collection, short_list
from ..crowds.aggregation import AGGREGATIONS
from ..dataset import Dataset, Integers
from ..images.decoding import fitted
from ..preprocessing import Preprocessing
from ..tables.encoding import MOST_LEVELS, fit_features, read_as_in_training
from ..tables.feature_selection import Selection, leaking_columns, select_columns
from ..tables.table_files import uncompressed_name
from ..tables.text_columns import joined_texts
from .annotated import read_annotated
from .classes import Classes, has_labels
from .corrections import Corrected, corrected
from .leakage import (
    Separation,
    Values,
    copies_among,
    group_numbers,
    hold_out,
    separate,
    text_copies,
)
from .reading import parts_to_test_on, read_test, read_training
from .source import LoadedData, Overlap, Requirements
from .summary import Summary, column_facts, heading

# A file with one of these names is called after its folder.
_BLAND = {"train", "data", "labels", "dataset", "images", "annotations", "metadata"}
# A class this small may be a slip of the hand.
_FEW_SAMPLES = 3


class UserSource:
    is_users = True

    def __init__(
        self,
        data: Any,
        test: Any,
        columns: Columns,
        corrections: Path | None,
        options: dict[str, Any],
        tested: bool,
        annotations: Any = None,
        name: str = "data",
    ) -> None:
        """Unless it is to be `tested`, a test set is read only by `overlap`.

        `name` is for data that is no file.
        """
        self.options = options
        self.name = _name_of(data) if isinstance(data, Path) else name
        self.annotated = None
        if annotations is None:
            self.train = read_training(data, columns, name)
            self.classes = Classes.of(self.train)
        else:
            self.annotated = read_annotated(data, annotations, columns, name)
            self.train, self.classes = self.annotated.samples, self.annotated.classes
        self.recipe = self.train.kind
        by_votes = self.annotated and not corrections
        self.usual_noise = f"votes:{','.join(AGGREGATIONS)}" if by_votes else "given"
        # Kept from the choice of columns, since hashing a large table takes a while.
        self._copies_in_training: Integers | None = None
        self._loaded: dict[Requirements, LoadedData] = {}
        if columns.group and self.train.groups is None:
            raise UsageError(
                f"--group-column needs a table or an .npz, and {self.name} is neither."
            )
        # Held-out labels stay as given: corrected by a network, they would flatter networks.
        self._labels = self._numbered(self.train, self.train.labels)
        known = self.train.true_labels is not None
        self._true = self._numbered(self.train, self.train.true_labels) if known else None
        self._corrected = Corrected(self._labels)
        if corrections:
            self._corrected = corrected(corrections, self.train, self.classes, self._labels)
        self._test_parts = parts_to_test_on(data)
        if test is not None:
            self._test_parts = {"": partial(read_test, test)} | self._test_parts
        self.test = self._read_test() if tested else None
        if self.test is not None:
            self._test_labels = self._numbered(self.test, self.test.best_labels)
        read = (self.train.file, self.test and self.test.file, test, corrections, annotations)
        self.files = [each for each in read if isinstance(each, Path)]

    def _numbered(self, owner: Collection, labels: pd.Series[str] | None) -> Integers:
        if labels is None:
            raise UsageError(f"{owner.name} has no labels. Name them with --label-column.")
        return self.classes.number(labels, owner)

    @property
    def _test_columns(self) -> Columns:
        is_a_table = self.train.kind != "images"
        features = (*self.train.columns.text, *self._selection.formats) if is_a_table else ()
        plain = replace(self.train.columns, labelled=False, labels_apart=False, kept=(), votes=None)
        return replace(plain, features=features)

    def _read_test(self) -> Collection | None:
        """The one that the user gave, which has no name, or else the first part with labels."""
        found = None
        for name, read in self._test_parts.items():
            part = None if found else read(self._test_columns)
            if part and (not name or has_labels(part, self.classes)):
                found = part
            else:
                self.train = self.train.leaving_out(name + " (it has no labels)" * bool(part))
        return found

    def overlap(self, preprocessing: Preprocessing, with_test: bool) -> Overlap:
        """The first test part serves, with labels or without."""
        parts = [*self._test_parts.values()][: int(with_test)]
        tests = [read(self._test_columns) for read in parts]
        own = preprocessing.values(self.train) if preprocessing.resizing else self._selection.values
        sets = [own, *map(preprocessing.values, tests)]
        copies = self._copies(sets, [self.train, *tests], preprocessing)
        stored = [*map(preprocessing.stored, sets[1:], tests, strict=True)]
        return Overlap(copies, tests[0], stored[0]) if tests else Overlap(copies)

    @cached_property
    def _selection(self) -> Selection:
        selection, train = select_columns(self.train), self.train
        values = selection.values.drop(
            columns=[e for e in train.columns.kept if e in selection.formats]
        )
        # Copies, and the samples of one group, would make any column seem to know their label.
        if train.groups is not None:
            units = group_numbers([train.groups])
        elif train.columns.text:
            units = text_copies([joined_texts(train.table, train.columns.text)])
        else:
            units = copies_among([selection.checked(train.name).values])
        found: list[str] = []
        for labels in (each for each in (self._labels, self._true) if each is not None):
            distinct = ~pd.Series(units * len(self.classes.names) + labels).duplicated()
            found += leaking_columns(values, labels, np.flatnonzero(distinct))
        if found:
            selection = selection.without([*dict.fromkeys(found)], "gives the label away")
        elif train.groups is None and not train.columns.text:
            self._copies_in_training = units
        return selection if train.columns.text else selection.checked(train.name)

    def load(self, wanted: Requirements) -> LoadedData:
        """Texts are kept, since choosing their features needs them before the runs do."""
        if not wanted.reads_text:
            return self._load(wanted)
        if wanted not in self._loaded:
            self._loaded[wanted] = self._load(wanted)
        return self._loaded[wanted]

    def _load(self, wanted: Requirements) -> LoadedData:
        sets, preprocessing = self._values(wanted)
        separation = self._separate(sets, preprocessing)
        rows, held = separation.rows, np.empty(0, np.int64)
        if self.test is None and wanted.hold_out:
            rows, held = hold_out(self.train.name, self._labels, separation.groups)
        if dropped := self._corrected.dropped:
            rows = np.setdiff1d(np.arange(len(self.train)) if rows is None else rows, dropped)
        kept = slice(None) if rows is None else rows
        if isinstance(sets[0], pd.DataFrame):
            features = fit_features(sets[0], self._selection.formats, kept)
            preprocessing = Preprocessing(features=features, texts=preprocessing.texts)
        whole, *tests = map(preprocessing.stored, sets, self._collections, strict=False)
        votes = self.annotated.votes if self.annotated else None
        truth = self._labels if self._true is None else self._true
        dataset = Dataset(
            train_inputs=np.asarray(whole.array[:1]),
            train_labels=self._corrected.labels[kept],
            test_inputs=np.asarray(whole.array[:0]),
            test_labels=self._test_labels if tests else truth[held],
            name=self.name,
            true_labels=None if self._true is None else self._true[kept],
            class_names=self.classes.names,
            noisy_test=self.test is None and self._true is None,
            groups=None if separation.groups is None else separation.groups[kept],
            votes=votes if votes is None or rows is None else votes.of(rows),
        )
        test = tests[0] if tests else replace(whole, rows=held)
        summary = self._summary(preprocessing, separation)
        return LoadedData(dataset, replace(whole, rows=rows), test, preprocessing, summary)

    def _values(self, wanted: Requirements) -> tuple[list[Values], Preprocessing]:
        """The training set's and any test set's values. A table is scaled only after the split."""
        given, tests = self.train.inputs, [] if self.test is None else [self.test]
        if isinstance(given, pd.DataFrame):
            later = (read_as_in_training(self._selection.formats, each) for each in tests)
            texts = self.train.columns.text * wanted.reads_text
            if not (texts or self._selection.formats):
                raise UsageError(
                    f"{self.name} is text, which this recipe's backbone cannot read. Leave "
                    "--recipe and --backbone out, or name a text encoder or ngrams."
                )
            return [self._selection.values, *later], Preprocessing(texts=texts)
        if isinstance(given, list):
            preprocessing = Preprocessing(
                resizing=fitted(given, wanted.resizing, wanted.exact), dtype="uint8"
            )
        else:
            preprocessing = Preprocessing.of_array(given)
        return [preprocessing.values(each) for each in (self.train, *tests)], preprocessing

    @property
    def _collections(self) -> list[Collection]:
        return [each for each in (self.train, self.test) if each is not None]

    def _copies(
        self, sets: list[Values], owners: list[Collection], preprocessing: Preprocessing
    ) -> Integers:
        if preprocessing.texts:
            return text_copies([*map(preprocessing.texts_of, owners)])
        known = None if sets[1:] else self._copies_in_training
        return copies_among(sets) if known is None else known

    def _separate(self, sets: list[Values], preprocessing: Preprocessing) -> Separation:
        copies = self._copies(sets, self._collections, preprocessing)
        columns = [each.groups for each in self._collections if each.groups is not None]
        groups = group_numbers(columns) if columns else None
        return separate(self.train.name, len(self.train), copies, groups)

    def _summary(self, preprocessing: Preprocessing, separation: Separation) -> Summary:
        train, test, corrections = self.train, self.test, self._corrected
        facts = [*column_facts(train), preprocessing.describe(), *separation.facts]
        facts += [self.annotated.fact] if self.annotated else []
        sizes = np.bincount(self._labels, minlength=len(self.classes.names))
        if tiny := [repr(self.classes.names[at]) for at in np.flatnonzero(sizes < _FEW_SAMPLES)]:
            facts.append(f"Classes with fewer than {_FEW_SAMPLES} samples: {short_list(tiny)}.")
        left_out = [*train.left_out, *separation.left_out]
        if train.columns.text and not preprocessing.texts:
            left_out.append(
                f"{short_list([*train.columns.text])} (text, which the backbone cannot read)"
            )
        if train.kind != "images":
            left_out += self._selection.notes()
            columns = self._selection.values.select_dtypes("category").items()
            if many := [str(name) for name, e in columns if len(e.cat.categories) > MOST_LEVELS]:
                left_out.append(f"all but the {MOST_LEVELS} commonest values of {short_list(many)}")
        if test:
            facts.append(f"Test set: {len(test):,} samples from {test.name}.")
            if train.groups is not None and test.groups is None:
                facts[-1] += " It names no groups, so these may overlap with training's."
        if corrections.applied:
            facts.append(f"Corrections change {counted(corrections.applied, 'label')}.")
        if corrections.dropped:
            left_out.append(f"{counted(len(corrections.dropped), 'sample')} that corrections drop")
        if corrections.gone:
            left_out.append(
                f"{counted(corrections.gone, 'correction')} (the sample is gone or changed)"
            )
        return Summary(heading(train.name, len(train), self.classes.names), facts, left_out)


def _name_of(path: Path) -> str:
    path = path.resolve()
    name = path.name if path.is_dir() else uncompressed_name(path).stem
    return path.parent.name or name if name.lower() in _BLAND else name
