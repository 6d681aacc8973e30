"""An Excel workbook. A formula counts as the value that was saved with it."""

import datetime
import sys
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from ...utils.errors import UsageError, one_line
from ..collection import check_count, short_list
from .cells import tidy
from .headers import SAMPLED_ROWS, first_row, with_header


def read_workbook(path: Path, known: Sequence[str], most_bytes: int) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > most_bytes:
                raise UsageError(f"{path} unpacks to over {most_bytes // 10**9} GB, the limit.")
        with (
            warnings.catch_warnings(action="ignore"),  # Of styles and features that hold no data.
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheet, others = _table_sheet(path, book)
            rows, margin = _filled_rows(path, sheet)
    except UsageError:
        raise
    except Exception as error:  # openpyxl raises all kinds.
        raise UsageError(f"{path} is not a readable .xlsx file ({one_line(error)}).") from None
    if not rows:
        raise UsageError(f"{path} is empty.")
    texts = {number: [*map(_text, row)] for number, row in rows.items()}
    start = first_row(dict(islice(texts.items(), SAMPLED_ROWS)), known)
    cells = pd.DataFrame([*texts.values()], [*texts], dtype="string[pyarrow]").loc[start:]
    frame = with_header(cells, path, known, len(cells.columns))
    # A number that was stored as one has no decimal mark to doubt.
    typed = pd.DataFrame([*rows.values()], [*rows], dtype=object).loc[frame.index]
    kept = frame.attrs.pop("kept")
    for position, at in enumerate(kept):
        values = typed[at].mask((tidy(frame.iloc[:, position]) == "").to_numpy(bool))
        kind = pd.api.types.infer_dtype(values)
        if kind in ("integer", "floating", "mixed-integer-float"):
            frame.isetitem(position, pd.to_numeric(values).array)
    frame.attrs["sheet"] = sheet.title
    frame.attrs["places"] = {
        name: margin + at for name, at in zip(frame.columns, kept, strict=True)
    }
    frame.attrs["left_out"] = [f"the title above row {start}"] * (start > min(rows))
    frame.attrs["left_out"] += [f"the sheets {short_list(others)}"] * bool(others)
    return frame


def _table_sheet(path: Path, book: Any) -> tuple[Any, list[str]]:
    """The one visible sheet with a table in it, and the names of the others."""
    sheets = [each for each in book.worksheets if each.sheet_state == "visible"]
    tables = []
    for sheet in sheets:
        sheet.reset_dimensions()  # Many programs write them wrong.
        top = islice(sheet.iter_rows(values_only=True), SAMPLED_ROWS)
        tables += [sheet] * (sum(sum(e is not None for e in row) > 1 for row in top) > 1)
    if tables[1:]:
        titles = short_list([each.title for each in tables])
        raise UsageError(
            f"{path} has tables in the sheets {titles}. Hide all but one, or save it as CSV."
        )
    [chosen, *_] = tables or sheets
    return chosen, [each.title for each in sheets if each is not chosen]


def _filled_rows(path: Path, sheet: Any) -> tuple[dict[int, tuple[Any, ...]], int]:
    """By their numbers, and without the empty columns on the left, which are counted."""
    rows, widest, margin = {}, 0, sys.maxsize
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if filled := [at for at, each in enumerate(row) if each is not None and str(each).strip()]:
            rows[number], widest = row[: filled[-1] + 1], max(widest, filled[-1] + 1)
            margin = min(margin, filled[0])
            check_count(str(path), len(rows), widest)
    return {n: (*row, *[None] * (widest - len(row)))[margin:] for n, row in rows.items()}, margin


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value)
