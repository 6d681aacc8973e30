"""A table's cells as numbers, however they were typed."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dat_bench.errors import UsageError

GAPS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "–", "—", "."]
_DECORATION = "[\\s\u00a0\u202f'’$€£¥%]"
_EXPONENT = r"(e[-+]?\d+)?"
# A whole number with its thousands grouped by the other mark, then the decimals.
_STYLES = {
    ".": rf"[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}",
}
_DATE = (
    r"\d{4}[-/]\d\d?[-/]\d\d?([t ].*)?"
    r"|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{4}|[a-z]{3,9} \d\d?, \d{4}"
)
_DATE_FORMATS = ("%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_SAMPLED_ROWS = 1000
# With fewer distinct numbers than this, a column such as 0, 1, 2, 3+ is a set of categories.
_FEW_NUMBERS = 20


def tidy(column: "pd.Series[str]") -> "pd.Series[str]":
    """Text without its case and outer spaces. A gap is empty."""
    text = column.astype("string[pyarrow]").fillna("").str.strip().str.lower()
    return text.mask(text.isin(GAPS), "")


class NumberReader:
    """Reads the columns of one table, whose other cells say what 1,234 means."""

    def __init__(self, frame: pd.DataFrame, where: Callable[[int], str]) -> None:
        self._frame, self._where = frame, where
        top = frame.head(_SAMPLED_ROWS)
        texts = [top[each] for each in top if pd.api.types.is_string_dtype(top[each])]
        cells = _bare(tidy(pd.concat(texts))) if texts else tidy(pd.Series([""]))
        point, comma = (cells.str.fullmatch(style) for style in _STYLES.values())
        marks = {".": (point & ~comma).any(), ",": (comma & ~point).any()}
        usual = "," if frame.attrs.get("separator") == ";" else None
        seen = [mark for mark, found in marks.items() if found]
        self._mark = seen[0] if len(seen) == 1 else usual

    def read(self, name: str, required: bool = False) -> "pd.Series[float] | None":
        """The column with NaN for gaps and dates as days, or None if it holds categories."""
        column = self._frame[name]
        if pd.api.types.is_datetime64_any_dtype(column):
            return _days(column)
        if pd.api.types.is_bool_dtype(column):
            column = column.astype("string[pyarrow]")
        numeric = pd.api.types.is_numeric_dtype(column)
        numbers = column.astype(float) if numeric else self._parse(name, column, required)
        if numbers is not None and (endless := np.isinf(numbers)).any():
            raise self._fault(name, int(endless.argmax()), "is not a finite number")
        return numbers

    def _parse(
        self, name: str, column: "pd.Series[str]", required: bool
    ) -> "pd.Series[float] | None":
        top = tidy(column.head(_SAMPLED_ROWS))
        if not required and (top != "").any() and not top.str.contains(r"\d|inf").any():
            return None
        if self._mark != ",":
            try:
                return _floats(column.astype("string[pyarrow]"))
            except pa.ArrowInvalid:
                pass
        text = tidy(column)
        filled = (text != "").to_numpy(bool)
        if filled.any() and text[filled].str.fullmatch(_DATE).all():
            return _days(self._dates(name, text.str.upper(), filled))
        text = _bare(text)
        stray = {
            mark: filled & ~text.str.fullmatch(style).to_numpy(bool)
            for mark, style in _STYLES.items()
        }
        mark = min(stray, key=lambda each: (stray[each].sum(), each != (self._mark or ".")))
        if stray[mark].any():
            mostly = stray[mark].sum() <= filled.sum() / 5
            if required or (mostly and text[~stray[mark]].nunique() > _FEW_NUMBERS):
                raise self._fault(
                    name, int(stray[mark].argmax()), "is not a number as the rest are"
                )
            return None
        commas = text.str.contains(",").to_numpy(bool)
        if self._mark is None and commas.any() and not any(each.any() for each in stray.values()):
            fault = "may have a decimal comma or a thousands separator; write it without a comma"
            raise self._fault(name, int(commas.argmax()), fault)
        grouping = re.escape("," if mark == "." else ".")
        return _floats(text.str.replace(grouping, "", regex=True).str.replace(",", "."))

    def _dates(self, name: str, text: "pd.Series[str]", filled: Any) -> "pd.Series[pd.Timestamp]":
        parse: Callable[..., Any] = partial(pd.to_datetime, errors="coerce", utc=True)
        readings = [parse(text, format="ISO8601")]
        if readings[0][filled].hasnans:
            spaced = text.str.replace(r"[-/., ]+", " ", regex=True)
            readings += [parse(spaced, format=each) for each in _DATE_FORMATS]
        best, *others = sorted(readings, key=lambda each: -each.count())
        if (bad := best.isna().to_numpy() & filled).any():
            raise self._fault(name, int(bad.argmax()), "is not a date as the rest are")
        if others and others[0].count() == best.count() and not best.equals(others[0]):
            fault = "may have its day or its month first; write the dates as 2024-12-31"
            raise self._fault(name, int(((best != others[0]) & filled).argmax()), fault)
        return best

    def _fault(self, name: str, position: int, fault: str) -> UsageError:
        value = str(self._frame[name].iloc[position])
        return UsageError(f"{self._where(position)}: {value!r} in column {name!r} {fault}.")


def _bare(text: "pd.Series[str]") -> "pd.Series[str]":
    signed = text.str.replace("−", "-").str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    signed = signed.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    return signed.str.replace(_DECORATION, "", regex=True)


def _floats(text: "pd.Series[str]") -> "pd.Series[float]":
    cells = pa.array(text.mask(text == ""))
    return pd.Series(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False), text.index)


def _days(dates: "pd.Series[pd.Timestamp]") -> "pd.Series[float]":
    return (pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
