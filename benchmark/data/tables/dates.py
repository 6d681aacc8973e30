"""Dates, as days since 1970."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

Order = Literal["day", "month"]
_TIME = r"(,? \d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?)?"
DATE = (
    r"\d{4}[-/]\d\d?[-/]\d\d?([t ].*)?"
    r"|(\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{4}|[a-z]{3,9} \d\d?, \d{4}"
    rf"|\d\d?/\d\d?/\d\d|\d\d?-[a-z]{{3}}-\d\d){_TIME}"
)
_PARTS = r"^(\w+)[-/. ](\w+)[-/., ]+(\d+)(?:,? (\d+):(\d+)(?::([\d.]+))? ?([ap]m)?)?$"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905


def days(dates: pd.Series[Any]) -> pd.Series[float]:
    return (pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


def readings(text: pd.Series[str]) -> dict[Order, pd.Series[float]]:
    """Read `tidy` text with the day first and with the month first. NaN where that is no date."""
    codes, distinct = pd.factorize(text)
    cells = pd.Series(distinct)
    parse: Callable[..., Any] = partial(pd.to_datetime, errors="coerce", utc=True)
    year_first = cells.str.match(r"\d{4}[-/]")
    plain = days(parse(cells.str.upper().where(year_first), format="ISO8601"))
    parts = cells[~year_first].str.extract(_PARTS)
    year, hour, minute, second = (pd.to_numeric(parts[at]).astype(float) for at in range(2, 6))
    year = year.mask(year < 100, (year - 69) % 100 + 1969)
    hour = hour.mask(parts[6].notna(), hour % 12 + 12 * parts[6].isin(["pm"]))
    time = (hour / 24 + minute / 1440).fillna(0) + second.fillna(0) / 86_400

    def read(day: pd.Series[str], month: pd.Series[str]) -> pd.Series[float]:
        named = month.str[:3].map({name: at for at, name in enumerate(_MONTHS, 1)}).astype(float)
        day_number, month_number = (pd.to_numeric(e, "coerce").astype(float) for e in (day, month))
        number = 10_000 * year + 100 * month_number.fillna(named) + day_number
        dated = days(parse(number.fillna(0).astype(np.int64).astype(str), format="%Y%m%d"))
        return plain.fillna(dated + time).iloc[codes].set_axis(text.index)

    return {"day": read(parts[0], parts[1]), "month": read(parts[1], parts[0])}
