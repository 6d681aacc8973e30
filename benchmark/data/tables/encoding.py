"""A table's columns as a network's inputs: numbers standardised, categories one-hot."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ...utils.errors import UsageError, plain_name
from ..collection import Collection, as_text, check_count, short_list
from .cells import positions_among, tidy
from .column_formats import Format
from .new_tables import NewTable

MOST_LEVELS = 200
# An outlier is this many typical distances from the median: 20 sd, for a normal column.
_OUTLIER = 30
_MOST_SAMPLED = 50_000
_ROWS_AT_ONCE = 8192


class Feature(BaseModel, frozen=True):
    column: str
    format: Format = Format()
    mean: float = 0
    deviation: float = 1
    # In standard deviations. Without a limit, an outlier would swamp its batch's statistics.
    reach: float | None = 10
    # A gap counts as the mean, and is flagged if training had any.
    has_gaps: bool = False
    # For categories. Any other value has none of them.
    levels: tuple[str, ...] | None = None

    @property
    def width(self) -> int:
        return 1 + self.has_gaps if self.levels is None else len(self.levels)


def categories(column: pd.Series[Any]) -> pd.Categorical[Any]:
    codes, distinct = pd.factorize(column)
    texts = tidy(as_text([*distinct, None])).str.normalize("NFC")
    merged, names = pd.factorize(texts)
    return pd.Categorical.from_codes(merged[codes], pd.Index(names)).remove_unused_categories()


def spelled_columns(names: Iterable[str], samples: Collection) -> dict[str, str]:
    """How another table spells each of training's columns."""
    columns = samples.table.columns
    spelled = {plain_name(each): each for each in columns} | {each: each for each in columns}
    found = {each: spelled.get(each, spelled.get(plain_name(each), "")) for each in names}
    if missing := [each for each, column in found.items() if not column]:
        raise UsageError(f"{samples.name} lacks columns that training has: {short_list(missing)}.")
    return found


def read_as_in_training(formats: Mapping[str, Format | None], samples: Collection) -> pd.DataFrame:
    """Training's columns of another table: floats where there is a format, else categories."""
    frame, found = samples.table, spelled_columns(formats, samples)
    table = NewTable(frame, samples.where, {found[e]: form for e, form in formats.items() if form})
    values = {
        each: table.read(column).to_numpy() if formats[each] else categories(frame[column])
        for each, column in found.items()
    }
    return pd.DataFrame(values, pd.RangeIndex(len(frame)), copy=False)


def fit_features(
    values: pd.DataFrame, formats: Mapping[str, Format | None], rows: Any
) -> list[Feature]:
    """Each column's scaling or levels, from the training `rows` alone."""
    features = []
    for name, form in formats.items():
        column = values[name].iloc[rows]
        if form:
            usual = _without_outliers(column.dropna())
            mean, deviation = np.nan_to_num([usual.mean(), usual.std(ddof=0)])
            scale = {"mean": mean, "deviation": deviation or 1}
            features.append(Feature(column=name, format=form, has_gaps=column.hasnans, **scale))
        else:
            counts = column.value_counts()
            commonest = sorted((-count, str(each)) for each, count in counts.items() if count)
            levels = tuple(each for _, each in commonest[:MOST_LEVELS])
            features.append(Feature(column=name, levels=levels))
    return features


def _without_outliers(numbers: pd.Series[float]) -> pd.Series[float]:
    """A 999999 for "unknown" would squeeze all other values of its column into one."""
    sample = numbers.iloc[:: len(numbers) // _MOST_SAMPLED + 1]
    centre = sample.median()
    # Of the values that differ at all, since most of a sparse column is one value.
    typical = (sample[sample != centre] - centre).abs().median()
    return numbers[~((numbers - centre).abs() > _OUTLIER * typical)]


def encode(features: list[Feature], values: pd.DataFrame, name: str) -> NDArray[np.float32]:
    width = sum(each.width for each in features)
    check_count(name, len(values), width)
    encoded, at = np.zeros((len(values), width), np.float32), 0
    numbers: dict[int, NDArray[Any]] = {}
    for feature in features:
        column = values[feature.column]
        if feature.levels is not None:
            codes = level_codes(feature.levels, column)
            encoded[np.flatnonzero(codes >= 0), at + codes[codes >= 0]] = 1
        else:
            reach = feature.reach or np.inf
            with np.errstate(over="ignore"):
                scaled = ((column.to_numpy() - feature.mean) / feature.deviation).clip(
                    -reach, reach
                )
            gaps = np.isnan(scaled)
            numbers[at] = np.where(gaps, 0, scaled).astype(np.float32)
            if feature.has_gaps:
                numbers[at + 1] = gaps
        at += feature.width
    # Block by block, since a whole column at once would miss the processor's cache at every row.
    for start in range(0, len(values), _ROWS_AT_ONCE):
        for at, each in numbers.items():
            encoded[start : start + _ROWS_AT_ONCE, at] = each[start : start + _ROWS_AT_ONCE]
    return encoded


def level_codes(levels: tuple[str, ...], column: pd.Series[Any]) -> NDArray[np.int64]:
    """-1 for a value that is none of the levels."""
    return np.array(positions_among(levels, [*column.cat.categories]))[column.cat.codes]
