"""What a table says, apart from how each format writes it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest

SPREAD = "Mean ± sd (n) over seeds."
_COLUMN_GAP = 3
# A column with longer cells than this is folded, in formats that have a width.
LONGEST_CELL = 40


@dataclass(frozen=True)
class Table:
    title: str
    heading: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    # The leading columns that name a row.
    stubs: int = 1
    # By row and column.
    bold: frozenset[tuple[int, int]] = frozenset()
    underlined: frozenset[tuple[int, int]] = frozenset()
    # For each column, the data set whose name stands over it. By row, a family that starts.
    groups: tuple[str, ...] = ()
    families: dict[int, str] = field(default_factory=dict)
    # Of its own LaTeX file.
    name: str = ""

    @property
    def flat_header(self) -> list[str]:
        """For formats with one row of headings."""
        pairs = zip_longest(self.groups, self.header)
        return [f"{group}: {each}" if group else each for group, each in pairs]

    def compact(self) -> Table:
        """If every cell has the same number of seeds, the notes say so in their place."""
        cells = [each for row in self.rows for each in row[self.stubs :]]
        counts = {each for cell in cells for each in re.findall(r" \((.*)\)$", cell)}
        if SPREAD not in self.notes or len(counts) != 1 or not (count := counts.pop()).isdigit():
            return self
        rows = [
            [*row[: self.stubs], *(e.removesuffix(f" ({count})") for e in row[self.stubs :])]
            for row in self.rows
        ]
        said = [f"Mean ± sd over {count} seeds."] * (count != "1")
        return replace(self, rows=rows, notes=said + [e for e in self.notes if e != SPREAD])

    @property
    def widths(self) -> list[int]:
        return [max(map(len, each)) for each in zip(self.header, *self.rows, strict=True)]

    def pages(self, width: int) -> Iterator[list[int]]:
        """Groups of columns that fit `width` letters, each led by the columns that name a row."""
        widths = [min(each, LONGEST_CELL) + _COLUMN_GAP for each in self.widths]
        stubs = list(range(self.stubs))
        page: list[int] = []
        for at in range(self.stubs, len(widths)):
            if page and sum(widths[each] for each in [*stubs, *page, at]) > width:
                yield stubs + page
                page = []
            page.append(at)
        if page:
            yield stubs + page


def family_starts(labels: list[str], families: dict[str, str]) -> dict[int, str]:
    """`families` is by label, and empty where rows are not grouped."""
    named = [families.get(each) for each in labels]
    return {at: each for at, each in enumerate(named) if each and (not at or each != named[at - 1])}
