"""What each column of a table is: the label, the true label, an image's path, or a feature."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from dat_bench.errors import UsageError, match_name, plain_name
from dat_bench.inputs.collection import Collection, Columns, as_text, some
from dat_bench.inputs.image_files import is_image, locate

log = logging.getLogger(__name__)

# The first pattern that any name matches decides.
_LABEL = (
    "(noisy|given|observed)?labels?",
    "(noisy|given|observed)?(class|target|y)|ynoisy|class(name|label)|labelname",
    "category|species|diagnosis|outcome",
)
_TRUTH = "true|clean|real|correct|gold|actual|verified|groundtruth|gt"
_PATH = "(image|img|file)?(path|file|name)|image|img"


def table_collection(
    frame: pd.DataFrame, name: str, columns: Columns, folder: Path = Path()
) -> Collection:
    """Image paths are relative to `folder`."""
    frame = frame.rename(columns=str)
    for twice, _ in (pair for pair in Counter(frame.columns).items() if pair[1] > 1):
        raise UsageError(f"{name} has two columns named {twice!r}. Rename one.")
    rows = frame.index

    def where(position: int) -> str:
        return f"{name}, row {rows[position]}"

    label, true = _label_columns(frame, name, columns)
    ignored = [match_name(f"column of {name}", each, frame.columns) for each in columns.ignored]
    rest = frame.drop(columns=[each for each in (label, true, *ignored) if each is not None])
    path = _path_column(rest, name)
    if label is None and path is not None and len(rest.columns) == 2:
        [label], rest = rest.columns.drop(path), rest[[path]]
    if label is None and columns.labelled:
        raise UsageError(
            f"Which column of {name} holds the labels? Name it with --label-column. "
            f"Its columns are: {some(list(frame.columns), 20)}."
        )
    labels, truths = (None if each is None else as_text(frame[each]) for each in (label, true))
    if path is None:
        return Collection(name, _spread_vectors(rest, where), labels, truths, where)
    if unused := list(rest.columns.drop(path)):
        log.warning("%s lists images, so these columns are not used: %s.", name, some(unused))
    given = as_text(rest[path]).tolist()
    return Collection(name, locate(given, folder, where), labels, truths, where, given)


def _only(frame: pd.DataFrame, pattern: str, name: str, flag: str) -> str | None:
    found = [each for each in frame.columns if re.fullmatch(pattern, plain_name(each))]
    if len(found) > 1:
        raise UsageError(f"{name} has the columns {' and '.join(found)}. Choose one with {flag}.")
    return found[0] if found else None


def _label_columns(
    frame: pd.DataFrame, name: str, columns: Columns
) -> tuple[str | None, str | None]:
    def chosen(asked: str | None) -> str | None:
        present = any(plain_name(each) == plain_name(asked or "") for each in frame.columns)
        if asked is None or not (present or columns.labelled):
            return None
        return match_name(f"column of {name}", asked, frame.columns)

    label, true = chosen(columns.label), chosen(columns.true_label)
    others = frame.drop(columns=[each for each in (label, true) if each is not None])
    features = set(map(plain_name, columns.features))
    candidates = others[[each for each in others.columns if plain_name(each) not in features]]
    for pattern in _LABEL:
        label = label or _only(candidates, pattern, name, "--label-column")
    kinds = "|".join(["labels?|class|target|y", re.escape(plain_name(label or "y"))])
    pattern = f"({_TRUTH})({kinds})|({kinds})({_TRUTH})|(ground)?truth|gt"
    true = true or _only(others, pattern, name, "--true-label-column")
    return label or (None if columns.labelled else true), true


def _path_column(frame: pd.DataFrame, name: str) -> str | None:
    def lists_images(column: str) -> bool:
        values = frame[column].head(100)
        return 2 * sum(is_image(str(each).strip()) for each in values) > len(values)

    texts = (each for each in frame.columns if not pd.api.types.is_numeric_dtype(frame[each]))
    found = [each for each in texts if lists_images(each)]
    named = [each for each in found if re.fullmatch(_PATH, plain_name(each))]
    if len(found) > 1 and len(named) != 1:
        raise UsageError(
            f"{name} lists images in {' and '.join(found)}. Leave all but one out with "
            "--ignore-columns."
        )
    return next(iter(named + found), None)


def _spread_vectors(frame: pd.DataFrame, where: Callable[[int], str]) -> pd.DataFrame:
    """A column of embeddings becomes a column for each of their values."""
    for column in frame.columns[frame.dtypes == np.dtype(object)]:
        if len(frame) and isinstance(frame[column].iloc[0], list | np.ndarray):
            try:
                values = np.array(frame[column].tolist(), np.float32).reshape(len(frame), -1)
            except (ValueError, TypeError):
                raise UsageError(
                    f"{where(0)} on: column {column!r} must hold lists of equally many numbers."
                ) from None
            spread = pd.DataFrame(values, frame.index).add_prefix(f"{column} ")
            frame = pd.concat([frame.drop(columns=column), spread], axis=1)
    return frame
