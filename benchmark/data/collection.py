"""Samples as the user gave them: found and named, but not yet decoded or encoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from ..config.data_options import Columns
from ..utils.errors import UsageError

MOST_SAMPLES = 5_000_000
# Cells of a table or values of an array, which are held in memory.
MOST_VALUES = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Collection:
    name: str
    # A table of features, the paths or the bytes of image files, or an array of images.
    inputs: pd.DataFrame | list[str] | list[bytes] | NDArray[Any]
    labels: pd.Series[str] | None
    true_labels: pd.Series[str] | None
    # Names a sample in a message: its file, or its row.
    where: Callable[[int], str]
    # The paths as they were given. Other samples go by their row number.
    paths: list[str] | None = None
    groups: pd.Series[str] | None = None
    # As they were found in this table.
    columns: Columns = field(default_factory=Columns)
    file: Path | None = None
    left_out: list[str] = field(default_factory=list)
    # A table's inputs with the ignored columns too.
    whole: pd.DataFrame | None = None
    # The row numbers, where some rows were left out.
    numbers: list[int] | None = None

    def __post_init__(self) -> None:
        check_count(self.name, len(self))
        if not len(self):
            raise UsageError(f"{self.name} holds no samples.")

    def __len__(self) -> int:
        return len(self.inputs)

    def leaving_out(self, *things: str) -> Collection:
        return replace(self, left_out=[*self.left_out, *things])

    def only(self, rows: NDArray[Any]) -> Collection:
        def chosen(values: Any) -> Any:
            if isinstance(values, pd.Series):
                return values.iloc[rows].reset_index(drop=True)
            if isinstance(values, list | range):
                return [values[each] for each in rows]
            return None if values is None else values.take(rows, axis=0)

        if len(rows) == len(self):
            return self
        names = ("inputs", "labels", "true_labels", "paths", "groups", "whole")
        return replace(
            self,
            **{name: chosen(getattr(self, name)) for name in names},
            where=lambda position: self.where(rows[position]),
            numbers=chosen(self.numbers or range(len(self))),
        )

    @property
    def table(self) -> pd.DataFrame:
        if not isinstance(self.inputs, pd.DataFrame):
            raise UsageError(f"{self.name} holds images, but training had a table.")
        return self.inputs

    @property
    def best_labels(self) -> pd.Series[str] | None:
        return self.labels if self.true_labels is None else self.true_labels

    @property
    def ids(self) -> Sequence[Any]:
        return self.paths or self.numbers or range(len(self))

    @property
    def kind(self) -> str:
        if not isinstance(self.inputs, pd.DataFrame):
            return "images"
        return "text" if self.columns.text else "table"


def check_count(name: str, samples: int, width: int = 1) -> None:
    if samples > MOST_SAMPLES:
        raise UsageError(f"{name} has over {MOST_SAMPLES:,} samples, which is the limit.")
    if samples * width > MOST_VALUES:
        raise UsageError(f"{name} has over {MOST_VALUES:,} values, which is the limit.")


def as_text(values: Any) -> pd.Series[str]:
    """Labels or categories of any type, as CSV would hold them. A gap is empty."""
    series = pd.Series(values, dtype=object if isinstance(values, list) else None)
    codes, distinct = pd.factorize(series)

    def text(value: Any) -> str:
        whole = pd.api.types.is_float(value) and float(value).is_integer()
        return str(int(value)) if whole else str(value)

    texts = pd.Series([*map(text, distinct), ""], dtype="string[pyarrow]")
    return texts.iloc[codes].reset_index(drop=True)


def short_list(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
