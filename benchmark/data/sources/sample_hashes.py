"""A short name for each sample's content, by which a correction finds it in an edited data set."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...utils.errors import UsageError, plain_name
from ..collection import Collection
from ..tables.column_formats import TrainingTable
from ..tables.encoding import categories
from ..tables.feature_selection import excluded_by_name, excluded_by_values
from .copies import Hashes, column_hashes

_FIRST_BYTES = 2**16


def fingerprints(samples: Collection) -> list[str]:
    """A letter first, or a spreadsheet would read one like 12e345 as a number."""
    if isinstance(samples.inputs, pd.DataFrame):
        return [f"f{each:016x}" for each in _of_rows(samples).tolist()]
    return [f"f{_of_image(each)}" for each in samples.inputs]


def _of_rows(samples: Collection) -> Hashes:
    """Neither the order of the columns counts, nor their format, nor which are ignored."""
    frame = samples.table if samples.whole is None else samples.whole
    table, found = TrainingTable(frame, samples.where), np.zeros(len(frame), np.uint64)
    for name in (each for each in frame.columns if not excluded_by_name(each)):
        try:
            read = None if name in samples.columns.text else table.read(name)
        except UsageError:  # A column that is no feature need not be regular.
            read = None
        values = pd.Series(read[0] if read else categories(frame[name]))
        if not (read and excluded_by_values(values, name)):  # A row counter may be numbered anew.
            salt = pd.util.hash_array(np.array([plain_name(name)], object))
            found += pd.util.hash_array(column_hashes(values) ^ salt)
    return found


def _of_image(image: Any) -> str:
    if isinstance(image, str):
        try:
            with Path(image).open("rb") as file:
                image = file.read(_FIRST_BYTES) + str(file.seek(0, 2)).encode()
        except OSError:  # Decoding names it.
            image = b""
    return hashlib.sha256(image).hexdigest()[:16]
