"""A file of annotations: one row for each vote, or one column for each annotator."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...utils.errors import UsageError, plain_name
from ..collection import as_text, short_list
from ..tables.cells import MISSING
from ..tables.feature_selection import excluded_by_name, is_an_id
from ..tables.image_columns import FILE_COLUMN
from ..tables.table_files import is_table_file, read_table_file
from ..tables.text_columns import prose_columns

_PERSON = "annotator|worker|rater|coder|labell?er|judge|reviewer|voter|expert"
# For each role, the first pattern that any column's name matches decides.
_ANNOTATOR = (f"({_PERSON})(id|name)?", "user(id|name)?")
_ID = ("id", "(task|item|sample|example|instance|unit)(id)?", f"{FILE_COLUMN}|index|idx|row")
_LABEL = ("label", "(answer|vote|annotation|class|response|rating|category|judge?ment)(label)?")
_TRUTH = "(true|gold|clean|actual)(label|class)?|(ground)?truth|gt"


@dataclass(frozen=True, eq=False)
class Annotations:
    name: str
    # A row for each vote, with its `id`, `annotator` and `label` as text, and the file's `row`.
    votes: pd.DataFrame
    # Without one, the ids are the places of this many rows.
    id_column: str | None
    rows: int
    # The columns that hold or describe votes, and so can be no features.
    columns: tuple[str, ...]
    is_long: bool
    # The table's other columns, but for ids and labels.
    others: list[str]

    @property
    def where(self) -> Callable[[int], str]:
        return lambda position: f"{self.name}, row {self.votes['row'].iloc[position]}"


def read_annotations(given: Any, encoding: str, is_the_data: bool = False) -> Annotations:
    """From a file, a data frame, or an array with a column for each annotator."""
    file, name = (given, str(given)) if isinstance(given, Path) else (None, "the annotations")
    if file and not (file.is_file() and is_table_file(file)):
        raise UsageError(f"{file} is no table. Give the annotations as CSV, Excel or Parquet.")
    if not (file or np.ndim(given) == 2):
        raise UsageError("Give the annotations as a file, a data frame or an array of rows.")
    frame = read_table_file(file, encoding) if file else pd.DataFrame(given).rename(columns=str)
    if frame.index.name is not None and frame.index.name not in frame.columns:  # As after a pivot.
        frame = frame.reset_index()
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise UsageError(f"{name} has two columns named {twice!r}. Rename one.")
    annotator, label = _named(frame, _ANNOTATOR), _named(frame, _LABEL)
    others = [each for each in frame.columns if each != annotator]
    key = _named(frame[others], _ID) or next(filter(is_an_id, others), None)
    is_long = annotator is not None and (label is not None or len(others) <= 2)
    if is_long and (key is None or label is None):
        raise UsageError(
            f"{name} needs the columns id, annotator and label, or one column for each annotator. "
            f"It has: {short_list([*frame.columns])}."
        )
    ids = _text(frame[key]) if key is not None else as_text(np.arange(len(frame)))
    if annotator and label and is_long:
        columns = [annotator, label]
        cells = {"annotator": _text(frame[annotator]), "label": _text(frame[label])}
        votes = pd.DataFrame({"id": ids, **cells, "row": frame.index})
    else:
        columns = _annotator_columns(frame, key, is_the_data)
        votes = _stacked(frame, columns, ids, name)
    votes = votes[~votes["label"].str.lower().isin(MISSING)].reset_index(drop=True)
    if votes.empty:
        raise UsageError(f"{name} holds no votes.")
    for column in (each for each in ("id", "annotator") if (votes[each] == "").any()):
        row = votes["row"][votes[column] == ""].iloc[0]
        raise UsageError(f"{name}, row {row}: a vote has no {column}.")
    others = [e for e in frame.columns if e not in (key, *columns) and not excluded_by_name(e)]
    return Annotations(name, votes, key, len(frame), (*columns,), is_long, others)


def _named(frame: pd.DataFrame, patterns: tuple[str, ...]) -> str | None:
    names = (
        name for each in patterns for name in frame if re.fullmatch(each, plain_name(str(name)))
    )
    return next(map(str, names), None)


def _text(column: pd.Series[Any]) -> pd.Series[str]:
    return as_text(column).str.strip()


def _annotator_columns(frame: pd.DataFrame, key: str | None, is_the_data: bool) -> list[str]:
    candidates = [e for e in frame.columns if e != key and not is_an_id(e)]
    candidates = [e for e in candidates if not re.fullmatch(_TRUTH, plain_name(e))]
    prose = prose_columns(frame, candidates)
    candidates = [each for each in candidates if each not in prose and plain_name(each) != "label"]
    named = [
        e for e in candidates if re.search(f"{_PERSON}|label|vote|^ann?o?t?\\d", plain_name(e))
    ]
    if is_the_data and named:
        return named
    # A column of remarks or of times shares no value with any other.
    values = {
        each: {*_text(frame[each].dropna().drop_duplicates()).str.lower()} - {*MISSING}
        for each in candidates
    }
    uses = Counter(value for each in values.values() for value in each)
    sharing = [e for e in candidates if e in named or any(uses[value] > 1 for value in values[e])]
    return sharing if len(sharing) > 1 else candidates


def _stacked(
    frame: pd.DataFrame, columns: list[str], ids: pd.Series[str], name: str
) -> pd.DataFrame:
    if len(columns) < 2:
        raise UsageError(
            f"{name} needs the columns id, annotator and label, or one column for each of several "
            f"annotators. It has: {short_list([*frame.columns])}."
        )
    pieces = []
    for column in columns:
        # Where annotators are many, most cells are empty.
        filled = np.flatnonzero(frame[column].notna() & (frame[column] != ""))
        labels = _text(frame[column].iloc[filled])
        pieces.append(pd.DataFrame({"at": filled, "annotator": column, "label": labels}))
    votes = pd.concat(pieces).sort_values("at", kind="stable", ignore_index=True)
    at = votes.pop("at").to_numpy()
    return votes.assign(id=ids.array[at], row=frame.index[at])
