"""Whatever names data, as a training collection and perhaps a test collection."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from dat_bench.errors import UsageError
from dat_bench.inputs import sheets
from dat_bench.inputs.arrays import array_collection, npz_collections, torch_collection
from dat_bench.inputs.collection import Collection, Columns, some
from dat_bench.inputs.image_files import entries, folder_collection, is_image
from dat_bench.inputs.roles import table_collection

log = logging.getLogger(__name__)

_TEST_PARTS = ("test", "val", "valid", "validation")
_FILES = (*sheets.SUFFIXES, ".npz")


def read_collections(
    data: Any, columns: Columns, name: str = "data"
) -> tuple[Collection, Collection | Path | None]:
    """The second is the test set that the data brings along, perhaps still unread."""
    if isinstance(data, Path):
        try:
            return _read_path(data, columns)
        except OSError as error:
            raise UsageError(f"Cannot read {error.filename or data}: {error.strerror}.") from None
    if isinstance(data, pd.DataFrame):
        return table_collection(data, name, columns), None
    if isinstance(data, tuple) and 1 <= len(data) <= 3:
        found = array_collection(name, *data)
    elif hasattr(data, "shape") or isinstance(data, list):
        found = array_collection(name, data)
    elif hasattr(data, "__len__") and hasattr(data, "__getitem__") and not isinstance(data, dict):
        found = torch_collection(name, data)
    else:
        raise UsageError(
            f"A {type(data).__name__} is no data set. Give a path, a data frame, "
            "(inputs, labels) or a map-style torch data set."
        )
    if found.labels is None and columns.labelled:
        raise UsageError(f"The {name} has no labels. Give (inputs, labels).")
    return found, None


def _read_path(path: Path, columns: Columns) -> tuple[Collection, Collection | Path | None]:
    if path.is_dir():
        train, test = _parts(path)
        if train == path:
            return folder_collection(path, columns.labelled), None
        found, own_test = _read_path(train, columns)
        return found, test or own_test
    path.stat()
    if path.suffix.lower() == ".npz":
        return npz_collections(path, columns)
    if path.suffix.lower() in sheets.SUFFIXES:
        return table_collection(sheets.read_sheet(path), str(path), columns, path.parent), None
    if is_image(path.name) and not columns.labelled:
        return array_collection(str(path), [str(path)]), None
    raise UsageError(
        f"{path} is no kind of data that can be read. Give a folder of class folders, or a file "
        f"that ends in {', '.join(_FILES)}. Save a spreadsheet as CSV UTF-8."
    )


def _parts(folder: Path) -> tuple[Path, Path | None]:
    """A folder's training and test parts, where it plainly has such. Files come before folders."""
    inside = [Path(each.path) for each in entries(folder)]
    files = {each.stem.lower(): each for each in inside if each.suffix.lower() in _FILES}
    folders = {each.name.lower(): each for each in inside if each.is_dir()}
    # A class may be called "train" too. It has other classes beside it.
    only_parts = folders.keys() <= {"train", *_TEST_PARTS}
    parts = files if "train" in files else folders if only_parts else {}
    if "train" not in parts:
        return folder, None
    tests = [parts[each] for each in _TEST_PARTS if each in parts]
    if tests[1:]:
        log.warning("Not used: %s.", some([str(each) for each in tests[1:]]))
    return parts["train"], next(iter(tests), None)
