"""Text with a separator between its cells, and perhaps with quotes around them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from ...utils.errors import UsageError
from ..collection import check_count
from ..images.image_files import IMAGE_SUFFIX, is_image
from .headers import SAMPLED_ROWS, first_row, with_header

_CELLS_AT_ONCE = 1_000_000
_LONGEST_CELL = 2**31 - 1
_BY_CHANCE = 0.1
# `path label`, where both may hold spaces.
_LISTED_IMAGE = re.compile(rf"(?im)^([^\t\n]*?{IMAGE_SUFFIX}) +(?=[^,;|\s])".encode())


@dataclass(frozen=True)
class _Layout:
    separator: str
    first: list[str]
    first_row: int
    titles: int
    # How many of the sampled rows have the usual width, and how wide the widest is.
    regular: int
    widest: int
    all_regular: bool

    @property
    def is_spaced(self) -> bool:
        """Whether spaces follow each separator."""
        rest = self.first[1:]
        return self.separator == " " or bool(rest and all(each.startswith(" ") for each in rest))


def read_delimited(path: Path, content: bytes, known: Sequence[str]) -> pd.DataFrame:
    if not re.search(rb"[^\s,;|\"]", content):
        raise UsageError(f"{path} is empty.")
    csv.field_size_limit(_LONGEST_CELL)
    content = _with_tabs_after_paths(content)
    quoting: int = csv.QUOTE_MINIMAL
    layout = _best_layout(content, known, quoting)
    if len(layout.first) == 1:  # Writers quote an empty cell there, to tell it from a blank line.
        content = re.sub(rb'(?m)^""(?=\r?$)', b"NA", content)
    try:
        cells = _cells(path, content, layout, quoting)
        _check_quotes(path, content, cells, layout)
    except UsageError:
        # Some writers never quote. Then a quotation mark is text, and each line is a row.
        quoting = csv.QUOTE_NONE
        layout = _best_layout(content, known, quoting)
        if not _is_unquoted(content, layout):
            raise
        cells = _cells(path, content, layout, quoting)
    frame = with_header(cells, path, known, len(layout.first))
    titles = [f"the title above row {layout.first_row}"] * bool(layout.titles)
    frame.attrs = {
        "separator": layout.separator,
        "quoting": quoting,
        "spaced": layout.is_spaced,
        "places": dict(zip(frame.columns, frame.attrs["kept"], strict=True)),
        "left_out": titles,
    }
    return frame


def _with_tabs_after_paths(content: bytes) -> bytes:
    lines = [each for each in islice(io.BytesIO(content), SAMPLED_ROWS) if each.strip()]
    listed = [each for each in lines if len(each) < 4096 and _LISTED_IMAGE.match(each)]
    if 2 * len(listed) <= len(lines):
        return content
    header, _, rest = content.lstrip().partition(b"\n")
    if not _LISTED_IMAGE.match(header) and len(header.split()) == 2:
        content = b"\t".join(header.split()) + b"\n" + rest
    # Several numbers after a path are several columns.
    tabbed = _LISTED_IMAGE.sub(rb"\1\t", content)
    return re.sub(rb"\t[-+.\d]+( +[-+.\d]+)+(?=\s*$)", _tabbed, tabbed, flags=re.MULTILINE)


def _tabbed(numbers: re.Match[bytes]) -> bytes:
    return re.sub(rb" +", b"\t", numbers[0])


def _best_layout(content: bytes, known: Sequence[str], quoting: int) -> _Layout:
    layouts = [_layout(content, separator, known, quoting) for separator in "\t;|,"]
    if split := [each for each in layouts if len(each.first) > 1]:
        return max(split, key=lambda each: each.regular)
    spaced = _layout(content, " ", known, quoting)
    one_column = len(known) == 1 or is_image(layouts[0].first[0].strip())
    return spaced if spaced.all_regular and not one_column else layouts[0]


def _layout(content: bytes, separator: str, known: Sequence[str], quoting: int) -> _Layout:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    reader = csv.reader(
        islice(lines, 10 * SAMPLED_ROWS),
        delimiter=separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=separator == " ",
    )
    sampled = enumerate(islice(reader, SAMPLED_ROWS), 1)
    rows = {number: row for number, row in sampled if "".join(row).strip()} or {1: [""]}
    # Of equally common widths the later wins, since titles come first.
    [(width, regular)] = Counter(map(len, reversed(rows.values()))).most_common(1)
    number = first_row(rows, known) if width > 1 or known else min(rows)
    if len(rows[number]) < width - 1:
        regular = 0
    titles, widest = [*rows].index(number), max(map(len, rows.values()))
    return _Layout(separator, rows[number], number, titles, regular, widest, regular == len(rows))


def _cells(path: Path, content: bytes, layout: _Layout, quoting: int) -> pd.DataFrame:
    pieces = []
    try:
        with pd.read_csv(
            io.BytesIO(content),
            sep=layout.separator,
            quoting=quoting,  # type: ignore[call-overload]
            header=None,
            names=range(layout.widest),
            index_col=False,
            skiprows=layout.first_row - 1,
            dtype="string[pyarrow]",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=layout.is_spaced,
            chunksize=max(2, _CELLS_AT_ONCE // layout.widest),
        ) as chunks:
            for chunk in chunks:
                pieces.append(chunk.fillna(""))
                check_count(str(path), sum(map(len, pieces)) - 1, layout.widest)
    except pd.errors.ParserError as error:
        if unclosed := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise _stray_quote(path, int(unclosed[1]) + 1) from None
        cause = str(error).strip().rpartition("error: ")[2]
        raise UsageError(f"{path} is not a regular table: {cause}.") from None
    cells = pd.concat(pieces, ignore_index=True)
    cells.index += layout.first_row
    return cells


def _stray_quote(path: Path, row: int) -> UsageError:
    return UsageError(
        f"{path}, row {row}: a quotation mark opens a cell that swallows the rows below it. "
        "Remove it, or save the file again as CSV."
    )


def _check_quotes(path: Path, content: bytes, cells: pd.DataFrame, layout: _Layout) -> None:
    """A cell may hold line breaks, but not what plainly are the other cells of its row."""
    if b'"' not in content or len(cells) >= content.count(b"\n") + 1 - layout.first_row + 1:
        return
    width, separator = len(layout.first), layout.separator
    usual = [{*map(_shape, cells[at].head(10 * SAMPLED_ROWS))} - {""} for at in range(width)]
    broken, swallowing = 0, []
    for at in range(width):
        for row, cell in cells[at][cells[at].str.contains("[\r\n]")].items():
            lines = [each.split(separator) for each in cell.splitlines() if each] + [[]] * 2
            rest, start = lines[0][1:], lines[1][:at]
            others = [*enumerate(rest, at + 1), *enumerate(start)]
            broken += 1
            if len(rest) == width - at - 1 and len(others) == width - 1:
                plain = any(_shape(text) in usual[column] for column, text in others)
                if plain or (width == 1 and len(lines) > 4 and " " not in cell):
                    swallowing.append(int(str(row)))
    # Among many texts of several lines, a few look like rows by chance.
    if swallowing and len(swallowing) > _BY_CHANCE * broken:
        raise _stray_quote(path, swallowing[0])


def _shape(cell: str) -> str:
    return re.sub(r"-?\d+", "0", cell.strip())


def _is_unquoted(content: bytes, layout: _Layout) -> bool:
    if b'"' not in content or '"' in "".join(layout.first) or layout.separator == " ":
        return False
    lines = islice(io.BytesIO(content), layout.first_row - 1, None)
    widths = {each.count(layout.separator.encode()) + 1 for each in lines if each.strip()}
    return widths == {len(layout.first)}
