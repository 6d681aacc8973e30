"""Whatever names data, as a training collection and the test parts that come with it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ...config.data_options import Columns
from ...utils.errors import UsageError
from ..collection import Collection, short_list
from ..images.image_files import folder_collection, is_image
from ..tables import table_files
from ..tables.columns import table_collection
from .arrays import (
    array_collection,
    npz_collection,
    npz_has_test,
    torch_collection,
)
from .split_folders import FILE_SUFFIXES, folder_parts

# By name. Each is read only if it is needed.
TestParts = dict[str, Callable[[Columns], Collection]]


def read_training(data: Any, columns: Columns, name: str = "data") -> Collection:
    if isinstance(data, Path):
        try:
            return _read_path(data, columns)
        except OSError as error:
            raise UsageError(f"Cannot read {error.filename or data}: {error.strerror}.") from None
    if isinstance(data, pd.DataFrame):
        return table_collection(data, name, columns)
    if isinstance(data, tuple) and 1 <= len(data) <= 3:
        found = array_collection(name, *data, columns=columns)
    elif hasattr(data, "shape") or isinstance(data, list):
        found = array_collection(name, data, columns=columns)
    elif hasattr(data, "__len__") and hasattr(data, "__getitem__") and not isinstance(data, dict):
        found = torch_collection(name, data)
    else:
        raise UsageError(
            f"A {type(data).__name__} is no data set. Give a path, a data frame, "
            "(inputs, labels) or a map-style torch data set."
        )
    if found.labels is None and columns.needs_labels:
        raise UsageError(f"The {name} has no labels. Give (inputs, labels).")
    return found


def parts_to_test_on(data: Any) -> TestParts:
    if not isinstance(data, Path):
        return {}
    if data.is_dir():
        if (parts := folder_parts(data)) is None:
            return {}
        own = {str(each): partial(read_test, each) for each in parts.tests}
        return {**own} or parts_to_test_on(parts.train)
    if data.suffix.lower() == ".npz" and npz_has_test(data):
        return {f"{data} (test)": partial(npz_collection, data, part="test")}
    return {}


def read_test(data: Any, columns: Columns) -> Collection:
    """Data to score or predict on. Of data that has a test part, that part."""
    for read in parts_to_test_on(data).values():
        return read(columns).leaving_out(f"the other parts of {data}")
    return read_training(data, columns, "test data")


def _read_path(path: Path, columns: Columns) -> Collection:
    if path.is_dir():
        if (parts := folder_parts(path)) is None:
            return folder_collection(path, columns.needs_labels)
        unused = [short_list([str(each) for each in parts.unused])] * bool(parts.unused)
        return _read_path(parts.train, columns).leaving_out(*unused)
    path.stat()
    if path.suffix.lower() == ".npz":
        return npz_collection(path, columns, "train")
    if table_files.is_table_file(path):
        sheet = table_files.read_table_file(path, columns.encoding, columns.features)
        found = table_collection(sheet, str(path), columns, path)
        return replace(found, file=path).leaving_out(*sheet.attrs.get("left_out", ()))
    if is_image(path.name) and not columns.labelled:
        return array_collection(str(path), [str(path)])
    raise UsageError(
        f"{path} is no kind of data that can be read. Give a folder of class folders, or a file "
        f"that ends in {', '.join(FILE_SUFFIXES)}. Text may be compressed, as in train.csv.gz."
    )
