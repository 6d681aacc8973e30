"""Where a file's table begins: below a title, at its header, or with no header at all."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ...utils.errors import UsageError, plain_name
from ..images.image_files import is_image
from .cells import is_number, tidy

SAMPLED_ROWS = 200


def first_row(rows: dict[int, list[str]], known: Sequence[str]) -> int:
    """The number of the first of `rows` that is not a title. None of them is blank."""
    for number, row in rows.items():
        if _has_names(row, known):
            return number
    filled = {number: sum(bool(cell.strip()) for cell in row) for number, row in rows.items()}
    # A title fills a cell or two. A header fills all, but for the name of an index column.
    fullest = max(filled.values())
    needed = max(min(2, fullest), fullest - 1)
    first = next(n for n in rows if filled[n] >= needed or _is_plainly_data(n, rows))
    # Above a narrow table, a title may fill as many. Then a fuller row of names follows.
    full = [n for n in rows if filled[n] == fullest]
    numeric = [any(map(is_number, rows[each])) for each in full[:2]]
    return full[0] if numeric == [False, True] and not _is_plainly_data(first, rows) else first


def with_header(cells: pd.DataFrame, path: Path, known: Sequence[str], width: int) -> pd.DataFrame:
    """`cells` are text, from the first row on. That row has `width` of them.

    `attrs["kept"]` says which of their columns remain.
    """
    cells = cells.drop(_blank_rows(cells))
    first = [each.strip() for each in cells.iloc[0]]
    repeats = _rows_equal_to(cells, cells.iloc[0])
    below = cells.drop(repeats) if len(repeats) > 1 else cells.iloc[1:]
    if not _has_names(first, known) and _is_data(first[:width], below):
        first = [f"column {at + 1}" * (at < width) for at in range(len(first))]
    else:
        cells = below
    kept = []
    for at, name in enumerate(first):
        used = cells.index[:0] if name else cells.index[cells[at].str.strip() != ""]
        if len(used) and at >= width:
            raise UsageError(f"{path}, row {used[0]}: it has more cells than the header has names.")
        kept += [at] * bool(name or len(used))
    frame = cells[kept].set_axis([re.sub(r"^#\s*", "", first[at]) for at in kept], axis=1)
    frame.attrs["kept"] = kept
    return frame


def _has_names(row: list[str], known: Sequence[str]) -> bool:
    return bool(known) and {*map(plain_name, known)} <= {*map(plain_name, row)}


def _is_plainly_data(number: int, rows: dict[int, list[str]]) -> bool:
    filled = {at: each.strip() for at, each in enumerate(rows[number]) if each.strip()}
    below = [row for each, row in rows.items() if each > number and row != rows[number]]
    if any(sum(row[at : at + 1] == [cell] for row in below) > 1 for at, cell in filled.items()):
        return True
    cells = filled.values()
    return len(cells) > 1 and (any(map(is_image, cells)) or sum(map(is_number, cells)) > 2)


def _is_data(first: list[str], below: pd.DataFrame) -> bool:
    """Whether the first row is data: it has numbers where the others do, and their categories."""
    if any(map(is_image, first)):
        return True
    if first == [str(at) for at in range(len(first))] and len(first) > 2:
        return False  # pandas names columns so.
    if below.empty:
        return all(map(is_number, first))
    fits = False
    for at, cell in enumerate(tidy(pd.Series(first))):
        top = tidy(below[at].head(SAMPLED_ROWS))
        top = top[top != ""]
        if not cell or top.empty:
            continue
        if top.map(is_number).all():
            if not is_number(cell):
                return False
            fits = True
        elif 2 * top.nunique() <= len(top):
            if not (tidy(below[at]) == cell).any():
                return False
            fits = True
    return fits


def _blank_rows(cells: pd.DataFrame) -> pd.Index[int]:
    return _rows_equal_to(cells, pd.Series("", cells.columns))


def _rows_equal_to(cells: pd.DataFrame, row: pd.Series[str]) -> pd.Index[int]:
    for column in cells.columns:
        equal = cells[column].str.strip() == row[column].strip()
        if not equal.all():
            cells = cells[equal]
        if len(cells) == 0:
            break
    return cells.index
