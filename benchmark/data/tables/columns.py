"""What each column of a table is: the label, the true label, the group, an input or a feature."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...config.data_options import Columns
from ...utils.errors import UsageError, match_name, plain_name
from ..collection import Collection, as_text, short_list
from .cells import is_number
from .feature_selection import excluded_by_name, is_an_id
from .image_columns import image_column, images_by_name, images_in
from .text_columns import prose_columns

# The first pattern that any name matches decides. Two names that match it are ambiguous.
_LABEL = (
    "(noisy|given|observed)?labels?",
    "(noisy|given|observed)?(class|target|y)|ynoisy|class(name|label)|labelname"
    "|species|diagnosis|outcome",
    "category",
)
_TRUTH = "true|clean|real|correct|gold|actual|verified|groundtruth|gt"


def table_collection(
    frame: pd.DataFrame, name: str, columns: Columns, file: Path | None = None
) -> Collection:
    """Image paths are relative to the table's `file`."""
    frame = frame.rename(columns=str)
    # pandas copies all of `attrs` with every column that is taken.
    frame.attrs = {name: value for name, value in frame.attrs.items() if name == "separator"}
    for twice, _ in (pair for pair in Counter(frame.columns).items() if pair[1] > 1):
        raise UsageError(f"{name} has two columns named {twice!r}. Rename one.")
    rows = frame.index

    def where(position: int) -> str:
        return f"{name}, row {rows[position]}"

    frame = frame.drop(columns=[each for each in frame.columns if each in (columns.votes or ())])
    found = _resolved(frame, name, columns)
    whole = frame.drop(columns=[e for e in {found.label, found.true_label} if e is not None])
    rest = whole.drop(columns=[e for e in whole.columns if e in (found.group, *found.ignored)])
    unclaimed = rest.drop(columns=[e for e in rest.columns if e in (*found.kept, *found.features)])
    is_known = columns.features or found.text
    image = None if is_known else image_column(unclaimed, name)
    if not (is_known or image):
        candidates = [each for each in unclaimed.columns if not excluded_by_name(each)]
        found = replace(found, text=prose_columns(unclaimed, candidates))
    if (
        found.label is None
        and columns.votes is None
        and not (columns.labels_apart or columns.features)
    ):
        read = [image] if image else [*found.text]
        others = [e for e in rest.columns.drop(read) if image or not is_an_id(e)]
        if read and len(others) == 1:
            found = replace(found, label=others[0])
            rest, whole = rest.drop(columns=others), whole.drop(columns=others)
    if found.label is None and columns.needs_labels:
        raise UsageError(
            f"Which column of {name} holds the labels? Name it with --label-column. "
            f"Its columns are: {short_list(list(frame.columns), 20)}."
        )
    labels, truths, groups = (
        None if each is None else _single_values(frame[each], where)
        for each in (found.label, found.true_label, found.group)
    )
    ignored = [f"{short_list([*found.ignored])} (ignored)"] * bool(found.ignored)
    samples = Collection(name, frame, labels, truths, where, None, groups, found, None, ignored)
    if image is not None:
        images, given = images_in(rest[image], file, where)
    elif not (columns.features or found.kept or found.text) and (
        named := images_by_name(rest, name, file, where)
    ):
        image, images = named
        given = as_text(rest[image]).tolist()
    else:
        spread = _spread(whole, where, {*whole.columns} - {*rest.columns})
        inputs = spread.drop(columns=[e for e in whole.columns if e not in rest.columns])
        return replace(samples, inputs=inputs, whole=spread)
    unused = [f"{short_list([*rest.columns.drop(image)])} (beside images)"] * (
        len(rest.columns) > 1
    )
    return replace(samples, inputs=images, paths=given, whole=whole).leaving_out(*unused)


def _resolved(frame: pd.DataFrame, name: str, columns: Columns) -> Columns:
    """Spell the user's choices as this table does, and find the label columns by their names."""

    def chosen(asked: str | None) -> str | None:
        if f"column {asked}" in frame.columns and asked not in frame.columns:
            return f"column {asked}"
        present = any(plain_name(each) == plain_name(asked or "") for each in frame.columns)
        if asked is None or not (present or columns.labelled):
            return None
        return match_name(f"column of {name}", asked, frame.columns)

    def only(among: list[str], pattern: str, flag: str) -> str | None:
        found = [each for each in among if re.fullmatch(pattern, plain_name(each))]
        if len(found) > 1 and columns.labelled:
            raise UsageError(
                f"{name} has the columns {' and '.join(found)}. Choose one with {flag}."
            )
        return found[0] if len(found) == 1 else None

    label, true, group = map(chosen, (columns.label, columns.true_label, columns.group))
    ignored, kept, text = (
        (*filter(None, map(chosen, each)),)
        for each in (columns.ignored, columns.kept, columns.text)
    )
    for both in (each for each in text if each in (label, true, group, *ignored)):
        raise UsageError(f"Column {both!r} of {name} is given as text, and for another use too.")
    claimed = (label, true, group, *kept, *text, *columns.features)
    taken = {plain_name(each or "") for each in claimed}
    others = [each for each in frame.columns if plain_name(each) not in taken]
    others *= not columns.labels_apart
    candidates = [e for e in others if e not in ignored and not _is_a_coordinate(frame, e)]
    for pattern in _LABEL[: 2 if any(_is_a_coordinate(frame, each) for each in others) else 3]:
        label = label or only(candidates, pattern, "--label-column")
    kinds = "|".join(["labels?|class|target|y", re.escape(plain_name(label or "y"))])
    pattern = f"({_TRUTH})({kinds})|({kinds})({_TRUTH})|(ground)?truth|gt"
    true = true or only(others, pattern, "--true-label-column")
    label = label or (None if columns.labelled else true)
    return replace(
        columns, label=label, true_label=true, group=group, ignored=ignored, kept=kept, text=text
    )


def _is_a_coordinate(frame: pd.DataFrame, column: str) -> bool:
    """A y of several numbers, beside an x and further columns."""
    if plain_name(column) != "y" or len(frame.columns) < 3 or "x" not in map(plain_name, frame):  # type: ignore[arg-type]
        return False
    values = [each for each in as_text(frame[column].astype(str)).unique()[:100] if each.strip()]
    return sum(map(is_number, values)) > 2


def _single_values(column: pd.Series[str], where: Callable[[int], str]) -> pd.Series[str]:
    try:
        return as_text(column)
    except TypeError:
        position = next(at for at, each in enumerate(column) if not pd.api.types.is_scalar(each))
        raise UsageError(
            f"{where(position)}: column {column.name!r} holds a list, and must hold one value."
        ) from None


def _spread(frame: pd.DataFrame, where: Callable[[int], str], unused: set[str]) -> pd.DataFrame:
    """A column of embeddings, or of records, becomes a column for each of their values."""
    for column in frame.columns[frame.dtypes == np.dtype(object)]:
        nested = [each for each in frame[column] if not pd.api.types.is_scalar(each)]
        if not any(isinstance(each, list | np.ndarray | dict) for each in nested):
            continue
        if column in unused:
            frame = frame.assign(**{column: ""})
            continue
        if all(isinstance(each, dict) for each in nested):
            records = [each if isinstance(each, dict) else {} for each in frame[column]]
            spread = pd.json_normalize(records).set_axis(frame.index).add_prefix(f"{column} ")
            spread = _spread(spread, where, set())
        else:
            try:
                values = np.array(frame[column].tolist(), np.float32).reshape(len(frame), -1)
            except ValueError, TypeError:
                raise UsageError(
                    f"{where(0)} on: column {column!r} must hold lists of equally many numbers. "
                    "Or leave it out with --ignore-columns."
                ) from None
            spread = pd.DataFrame(values, frame.index).add_prefix(f"{column} ")
        attrs, frame = frame.attrs, pd.concat([frame.drop(columns=column), spread], axis=1)
        frame.attrs = attrs
    return frame
