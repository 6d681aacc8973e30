"""What a table says, apart from how each format writes it."""

from dataclasses import dataclass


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
