"""A model's out-of-sample probabilities, from a file or an array, with a column for each class."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...utils.errors import UsageError, one_line
from ..collection import as_text, check_count, short_list
from ..tables.column_formats import TrainingTable
from ..tables.feature_selection import excluded_by_name
from ..tables.table_files import is_table_file, read_table_file
from .classes import Classes

# Rounded probabilities may miss 1 by this much.
_TOLERANCE = 0.02
_PREFIX = r"(?i)^'?(p|prob|proba|probability|pred|class|column)?[_ ]"


def read_probabilities(
    given: Any, count: int, classes: Classes
) -> tuple[NDArray[np.float32], Classes]:
    """The classes come back longer where numbered labels leave out some of the columns."""
    name = str(given) if isinstance(given, Path) else "pred_probs"
    if isinstance(given, Path):
        given = read_table_file(given, None) if is_table_file(given) else _array_file(given)
    if isinstance(given, pd.DataFrame):
        given = _by_class(given.rename(columns=str), classes, name)
    found = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    if found.ndim != 2 or found.dtype.kind not in "buif" or len(found) != count:
        raise UsageError(
            f"{name} must have a row of numbers for each of the {count:,} samples, and a column "
            f"for each class, but is {found.dtype} shaped {found.shape}."
        )
    check_count(name, *found.shape)
    numbered = tuple(map(str, range(found.shape[1])))
    if found.shape[1] != len(classes.names):
        if not {*classes.names} <= {*numbered}:
            raise UsageError(
                f"{name} has {found.shape[1]:,} columns, for the {len(classes.names):,} classes "
                f"{short_list([*classes.names])}."
            )
        classes = Classes(numbered)
    found = found.astype(np.float32)
    sums = found.sum(1)
    if (bad := ~(np.abs(sums - 1) <= _TOLERANCE) | (found.min(1) < 0)).any():
        raise UsageError(
            f"{name}, sample {bad.argmax()}: probabilities must be from 0 to 1 and sum to 1, and "
            f"these sum to {sums[bad.argmax()]:.3g}. Of logits, take the softmax."
        )
    return found, classes


def _array_file(path: Path) -> Any:
    try:
        found = np.load(path, allow_pickle=False)
        if isinstance(found, np.ndarray):
            return found
        with found:
            [only] = found.values()
            return only
    except (ValueError, OSError, EOFError) as error:
        raise UsageError(
            f"{path} is no table, and no .npy or .npz file of one array ({one_line(error)})."
        ) from None


def _by_class(frame: pd.DataFrame, classes: Classes, name: str) -> NDArray[Any]:
    """Columns that are named after the classes may be in any order, and among others."""
    names = [*frame.columns]
    if all(re.fullmatch(r"column \d+", each) for each in names):  # The file has no header.
        chosen = names
    else:
        chosen = [e for e in names if not (excluded_by_name(e) or e.lower() == "confidence")]
        for form in (names, [re.sub(_PREFIX, "", each) for each in names]):
            numbers = classes.lookup(as_text([each.removeprefix("'") for each in form]))
            named = np.flatnonzero(numbers >= 0)
            if sorted(numbers[named]) == [*range(len(classes.names))] and not all(
                map(str.isdigit, form)
            ):
                chosen = [names[each] for each in named[numbers[named].argsort()]]
                break
        else:
            if not all(re.search(r"\d+$", each) for each in chosen):
                raise UsageError(
                    f"{name} has the columns {short_list(names)}. Name them after the classes, "
                    f"{short_list([*classes.names])}."
                )
    table = TrainingTable(frame, lambda position: f"{name}, row {frame.index[position]}")
    columns = [table.read(each) for each in chosen]
    for each in (each for each, read in zip(chosen, columns, strict=True) if read is None):
        raise UsageError(f"{name}: the column {each!r} must hold numbers.")
    return np.stack([read[0].to_numpy() for read in columns if read], 1)
