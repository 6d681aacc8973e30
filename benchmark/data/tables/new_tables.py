"""The numbers and dates of a table to test or predict on, read by training's stored formats.

A value follows from its own row and the stored format. Other rows can only cause a refusal, or
settle what would be refused without them.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from . import dates
from .cells import STYLES, Mark, bare, floats, tidy
from .column_formats import TWO_MARKS, TWO_ORDERS, Format, Table, Where, fits

# The two readings of 1,234 are a factor of 1,000 apart. This is halfway.
_PLAUSIBLE = math.sqrt(1000)
_TWO_READINGS = r"[-+]?[1-9]\d{0,2}\.\d{3}([eE].*)?"


class NewTable(Table):
    def __init__(self, frame: pd.DataFrame, where: Where, formats: dict[str, Format]) -> None:
        super().__init__(frame, where)
        self._formats = formats

    def read(self, name: str) -> pd.Series[float]:
        form = self._formats[name]
        if typed := self.typed(name):
            numbers, found = typed
            if form.kind not in (None, found.kind) and numbers.notna().any():
                raise self.fault(name, numbers.notna(), f"is not a {form.kind}, as in training")
            return _in_percent(numbers, False, form)
        if form.kind == "number" and (plain := self.plain(name)) is not None:
            cells = self.frame[name].astype("string[pyarrow]")
            if self._trusts_points(form) or not cells.str.fullmatch(_TWO_READINGS).any():
                return _in_percent(plain, False, form)
        text = tidy(self.frame[name])
        if form.kind == "date" or (not form.kind and text.str.fullmatch(dates.DATE).any()):
            return self._dates(name, text, form)
        signs = text.str.contains("%", regex=False).to_numpy(bool)
        return _in_percent(self.finite(name, self._numbers(name, bare(text), form)), signs, form)

    @cached_property
    def _texts(self) -> list[str]:
        return [e for e, form in self._formats.items() if form.kind != "date" and not self.typed(e)]

    def _trusts_points(self, form: Format) -> bool:
        """Whether a point is surely a decimal mark, as it is in a comma-separated file."""
        commas = self.frame.attrs.get("separator") in (",", None)
        return commas and form.mark == "." and not form.whole

    @cached_property
    def _shown(self) -> dict[Mark, Any]:
        """For each decimal mark, the rows with a number that can be read only with that mark."""
        shown = {mark: np.zeros(len(self.frame), bool) for mark in STYLES}
        marks = {form.mark for form in self._formats.values() if form.kind == "number"} - {None}
        # Where training's columns differed in their marks, one says nothing of another.
        for name in self._texts if len(marks) < 2 else ():
            point, comma = fits(bare(tidy(self.frame[name]))).values()
            shown = {".": shown["."] | (point > comma), ",": shown[","] | (comma > point)}
        return {".": shown["."] > shown[","], ",": shown[","] > shown["."]}

    def _numbers(self, name: str, text: pd.Series[str], form: Format) -> pd.Series[float]:
        fit = fits(text)
        if (stray := ~(fit["."] | fit[","])).any():
            raise self.fault(name, stray, "is not a number as the rest are")
        read = {mark: floats(text.where(fit[mark], ""), mark).to_numpy() for mark in STYLES}
        with_comma = ~fit["."]
        doubtful = np.abs(read["."] - read[","]) > 0
        if self._trusts_points(form):
            doubtful &= text.str.contains(",").to_numpy(bool)
        if doubtful.any():
            chosen = self._has_decimal_comma(name, doubtful, read, form)
            with_comma = np.where(doubtful, chosen, with_comma)
        return pd.Series(np.where(with_comma, read[","], read["."]), text.index)

    def _has_decimal_comma(
        self, name: str, doubtful: Any, read: dict[Mark, Any], form: Format
    ) -> Any:
        """Decide cells such as 1,234: by their own row, else their size, else the stored mark."""
        shown = self._shown
        low, high = form.smallest / _PLAUSIBLE, form.largest * _PLAUSIBLE
        likely = {mark: (low <= abs(each)) & (abs(each) <= high) for mark, each in read.items()}
        by_row, by_size = shown["."] | shown[","], likely["."] != likely[","]
        settled = np.where(by_row, shown[","], likely[","])
        if not (doubtful := doubtful & ~by_row & ~by_size).any():
            return settled
        in_file = {mark for mark in STYLES if shown[mark].any()} or {self.usual_mark} - {None}
        if form.whole:
            usual = abs(read[","]) > abs(read["."])
        elif form.mark:
            usual = np.full(len(doubtful), form.mark == ",")
        else:
            usual = np.full(len(doubtful), in_file == {","})
            if not in_file and (commas := doubtful & (abs(read["."]) > abs(read[","]))).any():
                raise self.fault(name, commas, TWO_MARKS)
        for mark in in_file:
            if (against := doubtful & (usual != (mark == ","))).any():
                raise self.fault(name, against, TWO_MARKS)
        return np.where(doubtful, usual, settled)

    def _dates(self, name: str, text: pd.Series[str], form: Format) -> pd.Series[float]:
        read = dates.readings(text)
        known = {order: each.notna() for order, each in read.items()}
        if (bad := (text != "").to_numpy(bool) & ~(known["day"] | known["month"])).any():
            raise self.fault(name, bad, "is not a date, as in training")
        numeric = text.str.match(r"\d+\W\d").to_numpy(bool)
        orders = {e for e in read if (numeric & known[e] & ~(known["day"] & known["month"])).any()}
        doubtful = (read["day"] - read["month"]).abs() > 0
        if form.first and text[doubtful].str.contains(form.between, regex=False).any():
            orders.add(form.first)
        if len(orders) != 1 and doubtful.any():
            raise self.fault(name, doubtful, TWO_ORDERS)
        first = min(orders or read)
        return read[first].fillna(read["day"]).fillna(read["month"])


def _in_percent(numbers: pd.Series[float], signs: Any, form: Format) -> pd.Series[float]:
    """Convert to training's units, since a spreadsheet may save 25% as 0.25."""
    if form.percent:
        return numbers.mask(
            ~np.asarray(signs) & (50 * numbers.abs() <= form.largest), 100 * numbers
        )
    fractions = form.kind == "number" and 0 < form.largest <= 1
    return numbers.mask(signs, numbers / 100) if fractions and np.any(signs) else numbers
