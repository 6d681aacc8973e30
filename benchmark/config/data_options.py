"""How the user says what their data's parts are, and the parsing of lists in options."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def words(value: Any) -> list[Any]:
    """`"a, b"` and `["a", "b"]` mean the same."""
    parts = [each.split(",") if isinstance(each, str) else [each] for each in listed(value)]
    found = [word.strip() if isinstance(word, str) else word for part in parts for word in part]
    return [word for word in found if word != ""]


def data_sets(value: Any) -> list[Any]:
    """Names and paths, and Python objects. A tuple of anything but those is (inputs, labels)."""
    names = isinstance(value, tuple) and all(isinstance(each, str | Path) for each in value)
    found = []
    for each in value if names or isinstance(value, list) else [value]:
        # A path may hold a comma.
        found += words(each) if isinstance(each, str) and not Path(each).exists() else [each]
    return found


@dataclass(frozen=True)
class Columns:
    """The user's choices. None leaves a choice to the column names."""

    label: str | None = None
    true_label: str | None = None
    group: str | None = None
    ignored: tuple[str, ...] = ()
    # Features, whatever they look like.
    kept: tuple[str, ...] = ()
    encoding: str = "utf-8"
    # With none, the columns that plainly hold prose.
    text: tuple[str, ...] = ()
    # Data to predict on needs no labels.
    labelled: bool = True
    # The labels were given beside the table, so no column is taken for them.
    labels_apart: bool = False
    # Known to be features, so never the label, whatever their names.
    features: tuple[str, ...] = ()
    # With annotations, which can stand in for labels: their columns, which are nothing else.
    votes: tuple[str, ...] | None = None

    @property
    def needs_labels(self) -> bool:
        return self.labelled and self.votes is None


class DataOptions(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    test: Any = None
    annotations: Any = None
    label_column: str | None = None
    true_label_column: str | None = None
    ignore_columns: Annotated[list[str], BeforeValidator(words)] = []
    keep_columns: Annotated[list[str], BeforeValidator(words)] = []
    text_column: Annotated[list[str], BeforeValidator(words)] = []
    group_column: str | None = None
    encoding: str | None = None
    corrections: Path | None = None

    def columns(self) -> Columns:
        return Columns(
            self.label_column,
            self.true_label_column,
            self.group_column,
            (*self.ignore_columns,),
            (*self.keep_columns,),
            self.encoding or "utf-8",
            (*self.text_column,),
        )
