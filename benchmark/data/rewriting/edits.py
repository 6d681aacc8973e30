"""What is to change in a file, by the numbers that its rows have in messages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Edits:
    column: str
    # The new label of each row that gets one.
    labels: dict[int, str]
    dropped: set[int]
    # For each class, a row that has it.
    examples: dict[str, int]

    def values(self, stored: Callable[[int], Any]) -> dict[int, Any]:
        """Each new label as the file stores that class, which may be as a number."""
        known = {name: stored(row) for name, row in self.examples.items()}
        return {row: known.get(name, name) for row, name in self.labels.items()}
