"""Which columns of a table are features. Ids and restatements of the label are not."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...utils.errors import UsageError, plain_name
from ..collection import Collection, short_list
from ..dataset import Integers
from .column_formats import Format, TrainingTable
from .encoding import categories
from .image_columns import FILE_COLUMN

_ID_NAME = r"|unnamed:\d+|index|idx|key|no|nr|row(num|number|no)?|(sample|row|record|user)?u?u?id"
_ID_WORD = r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$"
_FEWEST_ROWS = 20
# A row counter may have lost this share of its rows.
_MOST_SKIPPED = 0.2
# A column restates the label if it leaves this share of the errors of guessing the commonest.
# One with a value for each class may leave more: it is likely an earlier version of the labels.
_MOST_ERRORS, _MOST_ERRORS_OF_A_TWIN = 0.01, 0.05
_MOST_COMPARED = 20_000


@dataclass(frozen=True)
class Selection:
    """Each column as floats, with its format, or as categories, with None."""

    values: pd.DataFrame
    formats: dict[str, Format | None]
    # By reason.
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def without(self, columns: list[str], reason: str) -> Selection:
        formats = {name: each for name, each in self.formats.items() if name not in columns}
        return Selection(self.values[[*formats]], formats, self.left_out | {reason: columns})

    def notes(self) -> list[str]:
        return [f"{short_list(columns)} ({reason})" for reason, columns in self.left_out.items()]

    def checked(self, name: str) -> Selection:
        if not self.formats:
            why = (
                f" Left out are {'; '.join(self.notes())}. To use one, give --keep-columns or "
                "--text-column."
            )
            raise UsageError(
                f"{name} has no column of features, text or image paths.{why * bool(self.left_out)}"
            )
        return self


def select_columns(samples: Collection) -> Selection:
    table, values = TrainingTable(samples.table, samples.where), {}
    formats: dict[str, Format | None] = {}
    left_out: dict[str, list[str]] = {}
    for name in samples.table.columns.drop([*samples.columns.text]):
        kept = name in samples.columns.kept
        reason = None if kept else excluded_by_name(name)
        if reason is None:
            numbers, form = table.read(name) or (categories(samples.table[name]), None)
            column = pd.Series(numbers).reset_index(drop=True)
            if kept or (reason := excluded_by_values(column, name)) is None:
                values[name], formats[name] = column, form
                continue
        left_out.setdefault(reason, []).append(name or "an unnamed column")
    rows = pd.RangeIndex(len(samples))
    return Selection(pd.DataFrame(values, rows, copy=False), formats, left_out)


def is_an_id(column: str) -> bool:
    return bool(re.fullmatch(_ID_NAME, plain_name(column)) or re.search(_ID_WORD, column))


def excluded_by_name(column: str) -> str | None:
    if is_an_id(column):
        return "named like an id"
    is_a_label = re.search(r"(?i:(^|[\W_])labels?($|[\W_\d]))|[a-z]Label", column)
    return "named like a label" if is_a_label else None


def excluded_by_values(values: pd.Series[Any], name: str) -> str | None:
    if len(values) < _FEWEST_ROWS:
        return None
    if not pd.api.types.is_float_dtype(values):
        distinct = values.nunique()
        unrepeated = distinct >= _FEWEST_ROWS and 2 * distinct > (values != "").sum()
        return "ids or free text" if unrepeated else None
    # In a file that is sorted by class, a file's or a row's number gives the label away.
    numbers = values.to_numpy()
    if re.fullmatch(FILE_COLUMN, plain_name(name)) and 2 * values.nunique() > len(values):
        return "file numbers" if (numbers % 1 == 0).all() else None
    dense = len(numbers) - 1 <= np.ptp(numbers) < len(numbers) / (1 - _MOST_SKIPPED)
    return "a row counter" if dense and (numbers % 1 == 0).all() and values.is_unique else None


def leaking_columns(values: pd.DataFrame, labels: Integers, rows: Integers) -> list[str]:
    """The columns that give the label away, as far as these `rows`, which are no copies, show."""
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_COMPARED])
    if len(rows) < _FEWEST_ROWS:
        return []
    labels, found = labels[rows], []
    classes = len(np.unique(labels))
    indicators: dict[int, list[str]] = {}
    for name in values.columns:
        column = values[name].iloc[rows]
        numeric = pd.api.types.is_float_dtype(column)
        filled = (column.notna() if numeric else column != "").to_numpy(bool)
        # Such as the date of an event that only one class has.
        if not filled.all() and _determines(filled.astype(np.int64), labels):
            found.append(name)
            continue
        if numeric and column.nunique() > 10 * classes and not _is_a_code(column, labels, classes):
            continue
        codes = pd.factorize(column)[0] + 1
        mostly = 2 * filled.sum() > len(rows)
        if _determines(codes, labels) or (mostly and _determines(codes[filled], labels[filled])):
            found.append(name)
        elif column.nunique(dropna=False) == 2:
            for marked in {int(np.bincount(labels[codes == each]).argmax()) for each in {*codes}}:
                if _determines(codes, (labels == marked).astype(np.int64)):
                    indicators.setdefault(marked, []).append(name)
    # One column may well mark one class, as feathers do birds. A column for each is the label.
    marking = [name for each in indicators.values() for name in each]
    return found + (marking if len(indicators) >= max(2, classes - 1) else [])


def _is_a_code(numbers: pd.Series[float], labels: Integers, classes: int) -> bool:
    """Whether whole numbers name things. Along a measurement, the class changes seldom."""
    changes = np.count_nonzero(np.diff(labels[np.argsort(numbers.to_numpy())]))
    return bool((numbers.dropna() % 1 == 0).all() and changes > 3 * classes)


def _determines(codes: Integers, labels: Integers) -> bool:
    """A value that occurs once says nothing, and most rows must have one that does."""
    telling = np.bincount(codes)[codes] > 1
    if telling.mean() < 0.8:
        return False
    codes, labels = codes[telling], labels[telling]
    commonest = pd.DataFrame({"code": codes, "label": labels}).value_counts().groupby("code").max()
    errors, guessing = len(codes) - commonest.sum(), len(codes) - np.bincount(labels).max()
    # With a handful of rows outside the commonest class, any column might fit them by chance.
    is_a_twin = len(commonest) <= len(np.unique(labels))
    fewest, share = (3, _MOST_ERRORS_OF_A_TWIN) if is_a_twin else (5, _MOST_ERRORS)
    return bool(guessing >= fewest and errors <= share * guessing)
