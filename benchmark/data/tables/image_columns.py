"""The column of a table that holds its images: their paths, their bare names, or their bytes."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ...utils.errors import UsageError, plain_name
from ..collection import as_text
from ..images.image_files import is_image, locate, search

_PATH = "(image|img|file)?(path|file|name)|image|img"
FILE_COLUMN = (
    "(image|img|photo|picture|pic|scan|file)s?(path|file|name|filename|id|no|nr|num|number)?"
    "|path|fname"
)
_SAMPLED = 100

Images = list[str] | list[bytes]


def image_column(frame: pd.DataFrame, name: str) -> str | None:
    """The column whose cells plainly are images or their paths, if there is one."""

    def holds_images(column: str) -> bool:
        cells = [_source(each) for each in frame[column].head(_SAMPLED)]
        return 2 * sum(isinstance(e, bytes) or is_image(str(e).strip()) for e in cells) > len(cells)

    texts = (each for each in frame.columns if not pd.api.types.is_numeric_dtype(frame[each]))
    found = [each for each in texts if holds_images(each)]
    named = [each for each in found if re.fullmatch(_PATH, plain_name(each))]
    if len(found) > 1 and len(named) != 1:
        raise UsageError(
            f"{name} lists images in {' and '.join(found)}. Leave all but one out with "
            "--ignore-columns."
        )
    return next(iter(named + found), None)


def _source(cell: Any) -> Any:
    """The Hugging Face hub stores an image as its bytes and its path."""
    return (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell


def images_in(
    column: pd.Series[Any], table: Path | None, where: Callable[[int], str]
) -> tuple[Images, list[str] | None]:
    """The images, and for files their paths as they were given."""
    cells = [_source(each) for each in column]
    if any(isinstance(each, bytes) for each in cells[:_SAMPLED]):
        for position in (at for at, each in enumerate(cells) if not isinstance(each, bytes)):
            raise UsageError(f"{where(position)}: there is no image in column {column.name!r}.")
        return cells, None
    given = as_text(cells).tolist()
    files = locate(given, table.parent if table else Path(), where)
    if table and not any(Path(each).exists() for each in files[:_SAMPLED]):
        files = search(given, table, where) or files
    return files, given


def images_by_name(
    frame: pd.DataFrame, name: str, table: Path | None, where: Callable[[int], str]
) -> tuple[str, list[str]] | None:
    """A column that names image files without their suffix, and those files."""
    alone = len(frame.columns) == 1
    for column in frame.columns:
        named = bool(re.fullmatch(FILE_COLUMN, plain_name(column)))
        if not (named or alone):
            continue
        given = as_text(frame[column])
        top = given.head(10 * _SAMPLED)
        repeats = 4 * top.nunique() <= len(top) if named else top.nunique() < 0.9 * len(top)
        if repeats or top.str.fullmatch(r"-?\d*[.,]\d+").any():
            continue
        if table and (files := search(given.tolist(), table, where)):
            return column, files
        if alone and (named or top.str.fullmatch(r"0\d+").any()):
            raise UsageError(
                f"{name}: column {column!r} seems to name images, but none such as "
                f"{given[0]}.png lies in or below the table's folder. Write each path with its "
                "suffix. If the column is a feature, give --keep-columns."
            )
    return None
