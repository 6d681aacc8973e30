"""A table's columns as a network's inputs: numbers standardised, categories one-hot."""

import logging
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from dat_bench.errors import UsageError, plain_name
from dat_bench.inputs.cells import NumberReader, tidy
from dat_bench.inputs.collection import as_text, check_count, some

log = logging.getLogger(__name__)

MOST_LEVELS = 200
_ID_NAME = r"|unnamed:\d+|index|idx|key|no|nr|row(num|number|no)?|(sample|row|record|user)?u?u?id"
_ID_WORD = r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$"
_FEWEST_FOR_AN_ID = 20

Where = Callable[[int], str]


class Feature(BaseModel, frozen=True):
    column: str
    mean: float = 0
    deviation: float = 1
    # In standard deviations. One wild value would otherwise swamp its batch's statistics.
    reach: float | None = 10
    # A gap counts as the mean, and is flagged if training had any.
    has_gaps: bool = False
    # For categories. Any other value has none of them.
    levels: tuple[str, ...] | None = None

    @property
    def width(self) -> int:
        return 1 + self.has_gaps if self.levels is None else len(self.levels)


def usable_columns(frame: pd.DataFrame, name: str, where: Where) -> pd.DataFrame:
    """The columns that may be features, each as floats or as tidy text."""
    reader, usable = NumberReader(frame, where), {}
    left_out: dict[str, list[str]] = {}
    for column in frame.columns:
        reason = _barred_by_name(column)
        if reason is None:
            numbers = reader.read(column)
            values = _categories(frame[column]) if numbers is None else numbers
            if (reason := _barred_by_values(values)) is None:
                usable[column] = values.array
                continue
        left_out.setdefault(reason, []).append(column or "(unnamed)")
    for reason, columns in left_out.items():
        log.warning("%s: not used as features, being %s: %s.", name, reason, some(columns))
    if not usable:
        raise UsageError(f"{name} has no column of features or of image paths.")
    return pd.DataFrame(usable, copy=False)


def _categories(column: "pd.Series[Any]") -> "pd.Series[str]":
    codes, distinct = pd.factorize(as_text(column))
    return tidy(pd.Series(distinct)).str.normalize("NFC").iloc[codes]


def _barred_by_name(column: str) -> str | None:
    if re.fullmatch(_ID_NAME, plain_name(column)) or re.search(_ID_WORD, column):
        return "ids"
    return "labels" if re.search(r"(?i:(^|[\W_])labels?($|[\W_\d]))|[a-z]Label", column) else None


def _barred_by_values(values: "pd.Series[Any]") -> str | None:
    if len(values) < _FEWEST_FOR_AN_ID:
        return None
    if not pd.api.types.is_float_dtype(values):
        distinct = values.nunique()
        unrepeated = distinct >= _FEWEST_FOR_AN_ID and 2 * distinct > (values != "").sum()
        return "ids or free text" if unrepeated else None
    # In a file that is sorted by class, a row counter gives the label away.
    numbers = values.to_numpy()
    counts_rows = np.ptp(numbers) == len(numbers) - 1 and (numbers % 1 == 0).all()
    return "row counters" if counts_rows and values.is_unique else None


def fit_features(usable: pd.DataFrame, rows: Any, name: str) -> list[Feature]:
    """From the training `rows` alone."""
    features = []
    for column in usable.columns:
        values = usable[column].iloc[rows]
        if pd.api.types.is_float_dtype(values):
            mean, deviation = np.nan_to_num([values.mean(), values.std(ddof=0)])
            feature = Feature(
                column=column, mean=mean, deviation=deviation or 1, has_gaps=values.hasnans
            )
        else:
            counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
            feature = Feature(column=column, levels=tuple(counts.index[:MOST_LEVELS]))
            if len(counts) > MOST_LEVELS:
                log.warning(
                    "%s: only the %d commonest values of %s are told apart.",
                    name,
                    MOST_LEVELS,
                    column,
                )
        features.append(feature)
    return features


def encode(
    features: list[Feature], frame: pd.DataFrame, name: str, where: Where
) -> NDArray[np.float32]:
    spelled = {plain_name(each): each for each in frame.columns} | {
        each: each for each in frame.columns
    }
    found = {f: spelled.get(f.column, spelled.get(plain_name(f.column))) for f in features}
    if missing := [feature.column for feature, column in found.items() if column is None]:
        raise UsageError(f"{name} lacks columns that training has: {some(missing)}.")
    width = sum(each.width for each in features)
    check_count(name, len(frame), width)
    encoded, at = np.zeros((len(frame), width), np.float32), 0
    reader = NumberReader(frame, where)
    for feature, column in found.items():
        if feature.levels is not None:
            codes = pd.Index(feature.levels).get_indexer(pd.Index(_categories(frame[column])))
            encoded[np.flatnonzero(codes >= 0), at + codes[codes >= 0]] = 1
        else:
            numbers = np.asarray(reader.read(str(column), required=True))
            scaled = (numbers - feature.mean) / feature.deviation
            reach = feature.reach or np.inf
            encoded[:, at] = np.nan_to_num(scaled).clip(-reach, reach)
            if feature.has_gaps:
                encoded[:, at + 1] = np.isnan(numbers)
        at += feature.width
    return encoded
