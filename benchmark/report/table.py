"""What a table says, apart from how each format writes it."""

from collections.abc import Iterator
from dataclasses import dataclass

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
