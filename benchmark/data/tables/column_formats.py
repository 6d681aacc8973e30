"""How a column writes its numbers or dates: worked out from the training table, and stored."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from ...utils.errors import UsageError
from . import dates
from .cells import STYLES, Mark, bare, floats, tidy

Where = Callable[[int], str]
SAMPLED_ROWS = 1000
# With fewer distinct numbers than this, a column such as 0, 1, 2, 3+ is a set of categories.
_FEW_NUMBERS = 20
TWO_MARKS = "may have a decimal comma or a thousands separator; write it without a separator"
TWO_ORDERS = "may have its day or its month first; write the dates as 2024-12-31"


class Format(BaseModel, frozen=True):
    # None in a model of format 1, which did not store it.
    kind: Literal["number", "date"] | None = None
    # Each is None where the training table did not show it.
    mark: Mark | None = None
    first: dates.Order | None = None
    # Between a date's parts. Dates with another come from another locale, and perhaps order.
    between: str = ""
    # Every number is whole, and none is written with decimals.
    whole: bool = False
    percent: bool = False
    # The magnitudes that occur, but for zero.
    smallest: float = 0
    largest: float = 0


Column = tuple["pd.Series[float]", Format]


class Table:
    def __init__(self, frame: pd.DataFrame, where: Where) -> None:
        self.frame, self._where = frame, where
        self.usual_mark: Mark | None = "," if frame.attrs.get("separator") == ";" else None

    def fault(self, name: str, among: Any, fault: str) -> UsageError:
        """An error that names the first of the rows that `among` marks."""
        position = int(np.argmax(among))
        value = str(self.frame[name].iloc[position])
        return UsageError(f"{self._where(position)}: {value!r} in column {name!r} {fault}.")

    def typed(self, name: str) -> Column | None:
        """The column, if the file stores it as numbers or dates and not as text."""
        column = self.frame[name]
        if pd.api.types.is_datetime64_any_dtype(column):
            return dates.days(column), Format(kind="date")
        if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
            return self.finite(name, column.astype(float)), Format(kind="number")
        return None

    def plain(self, name: str) -> pd.Series[float] | None:
        """The quick way, for numbers as programs write them."""
        text = self.frame[name].astype("string[pyarrow]")
        try:
            floats(text.head(SAMPLED_ROWS))  # To fail on a whole column is slow.
            return self.finite(name, floats(text))
        except pa.ArrowInvalid:
            return None

    def finite(self, name: str, numbers: pd.Series[float]) -> pd.Series[float]:
        if (endless := np.isinf(numbers)).any():
            raise self.fault(name, endless, "is not a finite number")
        return numbers


def fits(text: pd.Series[str]) -> dict[Mark, Any]:
    """For each decimal mark, which cells of `bare` text are numbers with it, or gaps."""
    gaps = (text == "").to_numpy(bool)
    return {mark: gaps | text.str.fullmatch(style).to_numpy(bool) for mark, style in STYLES.items()}


class TrainingTable(Table):
    """Works each column's format out. Whether 1,234 has decimals is told from other cells."""

    def __init__(self, frame: pd.DataFrame, where: Where) -> None:
        super().__init__(frame, where)
        top = frame.head(SAMPLED_ROWS)
        texts = [top[each] for each in top if pd.api.types.is_string_dtype(top[each])]
        point, comma = fits(bare(tidy(pd.concat(texts or [pd.Series([""])])))).values()
        seen = {
            mark
            for mark, only in zip(STYLES, (point > comma, comma > point), strict=True)
            if only.any()
        }
        self._mark = seen.pop() if len(seen) == 1 else self.usual_mark

    def read(self, name: str) -> Column | None:
        """The column with NaN for gaps and dates as days, or None if it holds categories."""
        if (found := self.typed(name) or self._parse(name)) is None:
            return None
        numbers, form = found
        sizes = np.abs(numbers.to_numpy())
        sizes = sizes[sizes > 0]
        whole = form.mark is None and bool((sizes == np.floor(sizes)).all())
        facts: dict[str, Any] = {
            "whole": form.whole or whole,
            "mark": form.mark or (self._mark if whole else "."),
        }
        if len(sizes):
            facts |= {"smallest": float(sizes.min()), "largest": float(sizes.max())}
        return numbers, form.model_copy(update=facts)

    def _parse(self, name: str) -> Column | None:
        column = self.frame[name]
        top = tidy(column.head(SAMPLED_ROWS))
        top = top[top != ""]
        dated = top.str.fullmatch(dates.DATE)
        if len(top) and not (dated.any() or any(each.any() for each in fits(bare(top)).values())):
            return None
        if self._mark != "," and (numbers := self.plain(name)) is not None:
            return numbers, Format(
                kind="number", mark="." if top.str.contains(r"\.").any() else None
            )
        tidied = tidy(column)
        filled = (tidied != "").to_numpy(bool)
        if dated.all() and filled.any():
            undated = filled & ~tidied.str.fullmatch(dates.DATE).to_numpy(bool)
            if undated.sum() <= filled.sum() / 5:
                return self._dates(name, tidied, filled)
        text = bare(tidied)
        stray = {mark: ~each for mark, each in fits(text).items()}
        mark = min(stray, key=lambda each: (stray[each].sum(), each != (self._mark or ".")))
        if stray[mark].any():
            mostly = stray[mark].sum() <= filled.sum() / 5
            if mostly and text[~stray[mark]].nunique() > _FEW_NUMBERS:
                raise self.fault(name, stray[mark], "is not a number as the rest are")
            return None
        either = self._mark is None and not any(each.any() for each in stray.values())
        if either and (commas := text.str.contains(",")).any():
            raise self.fault(name, commas, TWO_MARKS)
        numbers = self.finite(name, floats(text, mark))
        signs = tidied.str.contains("%", regex=False)
        return numbers, Format(
            kind="number",
            mark=mark if text.str.contains("[.,]").any() else None,
            whole=not text.str.contains(f"[{mark}e]").any(),
            percent=bool(signs.any() and (signs | ~(numbers.abs() > 0)).all()),
        )

    def _dates(self, name: str, text: pd.Series[str], filled: Any) -> Column:
        read = dates.readings(text)
        first, second = sorted(read, key=lambda each: -read[each].count())
        if (bad := read[first].isna().to_numpy() & filled).any():
            raise self.fault(name, bad, "is not a date as the rest are")
        if not (differ := (read[first] != read[second]).to_numpy() & filled).any():
            return read[first], Format(kind="date")
        if read[second].count() == read[first].count():
            raise self.fault(name, differ, TWO_ORDERS)
        between = text[differ].iloc[0].lstrip("0123456789")[0]
        return read[first], Format(kind="date", first=first, between=between)
