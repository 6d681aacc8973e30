"""A CSV or Parquet file as a data frame, whose index is each row's number in the file."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dat_bench.errors import UsageError
from dat_bench.inputs.collection import check_count

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
MOST_BYTES = 4 * 10**9
_SAMPLED_ROWS = 200
_CELLS_AT_ONCE = 1_000_000


def read_sheet(path: Path) -> pd.DataFrame:
    """A CSV file's cells stay text. `attrs` holds its separator."""
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"{path} is over {MOST_BYTES // 10**9} GB, which is the limit.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path)
    try:
        return _read_csv(path)
    except UnicodeError:
        raise UsageError(f"{path} is not text in UTF-8. Save it as CSV UTF-8.") from None
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).strip().rpartition("error: ")[2]
        raise UsageError(f"{path} is not a regular table: {cause}.") from None


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        about = pyarrow.parquet.read_metadata(path)
        check_count(str(path), about.num_rows, about.num_columns)
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{path} is not a readable Parquet file: {error}") from None
    return frame.reset_index(drop=True)


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    header_row: int
    # How many of the sampled rows have the header's width, and how wide the widest is.
    regular: int
    widest: int


def _layout(path: Path, separator: str) -> _Layout:
    with path.open(encoding="utf-8-sig", newline="") as file:
        sampled = islice(csv.reader(file, delimiter=separator), _SAMPLED_ROWS)
        rows = {number: row for number, row in enumerate(sampled, 1) if "".join(row).strip()}
    if not rows:
        raise UsageError(f"{path} is empty.")
    # Of equally common widths the later wins, since titles come first.
    [(width, regular)] = Counter(map(len, reversed(rows.values()))).most_common(1)
    filled = {number: sum(bool(cell.strip()) for cell in row) for number, row in rows.items()}
    # A title fills a cell or two. A header fills all, but for the name of an index column.
    fullest = max(filled.values())
    needed = max(min(2, fullest), fullest - 1) if width > 1 else 1
    number = next(number for number, count in filled.items() if count >= needed)
    if width > 1 and len(rows[number]) < width - 1:
        regular = 0
    return _Layout(separator, rows[number], number, regular, max(map(len, rows.values())))


def _read_csv(path: Path) -> pd.DataFrame:
    layouts = [_layout(path, separator) for separator in "\t;|,"]
    split = [each for each in layouts if len(each.header) > 1]
    layout = max(split, key=lambda each: each.regular) if split else layouts[0]
    header, pieces = layout.header, []
    with pd.read_csv(
        path,
        sep=layout.separator,
        encoding="utf-8-sig",
        header=None,
        names=range(layout.widest),
        skiprows=layout.header_row,
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=len(header) > 1 and all(each.startswith(" ") for each in header[1:]),
        chunksize=max(1, _CELLS_AT_ONCE // layout.widest),
    ) as chunks:
        for chunk in chunks:
            pieces.append(chunk.fillna(""))
            check_count(str(path), sum(map(len, pieces)), layout.widest)
    frame = pd.concat(pieces, ignore_index=True)
    frame.index += layout.header_row + 1
    frame = frame.drop(_blank_rows(frame))
    names = [*(each.strip() for each in header), *[""] * (layout.widest - len(header))]
    for at in (at for at, name in enumerate(names) if not name):
        used = frame.index[frame[at].str.strip() != ""]
        if used.empty:
            del frame[at]
        elif at >= len(header):
            raise UsageError(f"{path}, row {used[0]}: it has more cells than the header has names.")
    frame.columns = pd.Index([re.sub(r"^#\s*", "", names[int(at)]) for at in frame.columns])
    frame.attrs["separator"] = layout.separator
    return frame


def _blank_rows(frame: pd.DataFrame) -> "pd.Index[int]":
    rows = frame.index
    for column in frame:
        rows = rows[frame[column].loc[rows].str.strip() == ""]
    return rows
