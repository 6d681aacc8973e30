"""Arrays, `.npz` files and torch data sets as collections."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...config.data_options import Columns
from ...utils.errors import UsageError, match_name, plain_name
from ..collection import MOST_VALUES, Collection, as_text, check_count, short_list
from ..images.image_files import is_image, locate
from ..tables.columns import table_collection

_INPUTS = "x|texts?|inputs?|images?|features?|data|arr0"
_LABELS = "y|(noisy)?labels?|targets?|ynoisy|arr1"
_TRUE_LABELS = "(true|clean)(y|labels?)|y(true|clean)"
_MOST_BYTES = 8 * MOST_VALUES


def array_collection(
    name: str, inputs: Any, labels: Any = None, true: Any = None, *, columns: Columns | None = None
) -> Collection:
    """`inputs` are vectors, images, a data frame of features, texts, or the paths of images."""

    def where(position: int) -> str:
        return f"{name}, row {position}"

    columns = columns or Columns()
    if _are_texts(inputs, columns):
        columns = replace(columns, text=columns.text[:1] or ("text",))
        inputs = pd.DataFrame({columns.text[0]: pd.array([*inputs], "string[pyarrow]")})
    elif not isinstance(inputs, pd.DataFrame):
        inputs = _numbers(name, inputs)
    found = [None if each is None else _labels(name, each, len(inputs)) for each in (labels, true)]
    if isinstance(inputs, pd.DataFrame):
        columns = replace(columns, label=None, true_label=None, labelled=False)
        table = table_collection(inputs, name, replace(columns, labels_apart=True))
        return replace(table, labels=found[0], true_labels=found[1])
    if inputs.dtype.kind == "U":
        paths = inputs.tolist()
        return Collection(name, locate(paths, Path(), where), found[0], found[1], where, paths)
    if inputs.ndim == 2:
        frame = pd.DataFrame(inputs.astype(np.float32, copy=False), copy=False).add_prefix("x")
        return Collection(name, frame, found[0], found[1], where)
    return Collection(name, _images(inputs, where), found[0], found[1], where)


def _are_texts(given: Any, columns: Columns) -> bool:
    """Strings are texts, unless they name image files."""
    is_a_series = isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1
    first = [*islice(given, 100)] if is_a_series else []
    strings = [each for each in first if isinstance(each, str)]
    if not strings or columns.text:
        return bool(strings)
    # Unlike Path.is_file, this takes a text of any length.
    files = sum(is_image(each) or os.path.isfile(each) for each in strings)  # noqa: PTH113
    return 2 * files <= len(strings)


def _numbers(name: str, given: Any) -> NDArray[Any]:
    given = given.detach().cpu() if hasattr(given, "detach") else given
    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
    except ValueError, TypeError:
        raise UsageError(f"The samples of {name} must all be numbers of one shape.") from None
    if array.ndim == 1 and len(array) and isinstance(array[0], str | Path):
        return array.astype(str)
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3, 4) or not array.size:
        raise UsageError(
            f"The inputs of {name} must be numbers shaped (N, D), (N, H, W) or (N, H, W, C), "
            f"but are {array.dtype} shaped {array.shape}."
        )
    check_count(name, len(array), array[0].size)
    return array


def _images(array: NDArray[Any], where: Any) -> NDArray[Any]:
    array = array[..., None] if array.ndim == 3 else array
    array = np.moveaxis(array, 1, -1) if array.shape[1] <= 4 < array.shape[3] else array
    if array.dtype.kind in "ui" and array.min() >= 0 and array.max() <= 255:
        return np.ascontiguousarray(array, np.uint8)
    array = np.ascontiguousarray(array, np.float32)
    if not (finite := np.isfinite(array).all((1, 2, 3))).all():
        raise UsageError(f"{where(int(finite.argmin()))}: the image holds NaN or infinity.")
    return array


def _labels(name: str, given: Any, count: int) -> pd.Series[str]:
    labels = np.asarray(given.cpu() if hasattr(given, "cpu") else given)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        labels = labels.argmax(1)
    if labels.shape != (count,):
        raise UsageError(f"{name} has {count:,} inputs, but labels shaped {labels.shape}.")
    return as_text(np.char.decode(labels) if labels.dtype.kind == "S" else labels)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > _MOST_BYTES:
                raise UsageError(f"{path} unpacks to over {_MOST_BYTES // 10**9} GB, the limit.")
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except UsageError:
        raise
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        pickled = "it holds pickled objects, which are never loaded; save numbers and str arrays"
        cause = pickled if "pickle" in str(error) else error
        raise UsageError(f"{path} is not a readable .npz file: {cause}.") from None


def npz_has_test(path: Path) -> bool:
    with _opened(path) as arrays:
        return any("test" in each.lower() for each in arrays)


def npz_collection(path: Path, columns: Columns, part: str) -> Collection:
    """The arrays of the part `train`, such as x or x_train, or those of the part `test`."""
    with _opened(path) as arrays:
        keys = [each for each in arrays if ("test" in each.lower()) == (part == "test")]

        def key(pattern: str, asked: str | None = None, required: bool = False) -> str | None:
            if asked and (columns.labelled or asked in keys):
                return match_name(f"array of {path}", asked, keys)
            if asked:  # As training has it, but for the name of the part.
                pattern += "|" + re.escape(plain_name(asked).replace("train", ""))
            found = [e for e in keys if re.fullmatch(pattern, plain_name(e).replace(part, ""))]
            if len(found) > 1 or (required and not found):
                raise UsageError(
                    f"{path} holds the arrays {', '.join(keys)}. Name the inputs x and the labels "
                    "y, or choose the labels with --label-column."
                )
            return found[0] if found else None

        named = [
            key(_INPUTS, required=True),
            key(_LABELS, columns.label, columns.needs_labels),
            key(_TRUE_LABELS, columns.true_label),
            columns.group and key("groups?", columns.group),
        ]
        loaded: list[Any] = [arrays[each] if each else None for each in named]
    inputs, labels, true, groups = loaded
    name = f"{path} ({part})" if part == "test" else str(path)
    found = replace(columns, label=named[1], true_label=named[2], group=named[3])
    groups = None if groups is None else _labels(name, groups, len(inputs))
    rest = [each for each in keys if each not in named]
    unused = [f"the arrays {short_list(rest)}"] * bool(rest)
    samples = array_collection(name, inputs, labels, true, columns=Columns(text=columns.text))
    found = replace(found, text=samples.columns.text)
    return replace(samples, groups=groups, columns=found, file=path).leaving_out(*unused)


def torch_collection(name: str, dataset: Any) -> Collection:
    """A map-style data set of inputs, or of (input, label). Each item is drawn once."""
    check_count(name, len(dataset))
    if hasattr(dataset, "imgs") and dataset.transform is dataset.target_transform is None:
        items = dataset.imgs  # An ImageFolder's files can go through the cache.
    else:
        check_count(name, len(dataset), np.asarray(_pair(dataset[0])[0]).size)
        items = [_pair(dataset[at]) for at in range(len(dataset))]
    inputs = [each[0] if isinstance(each[0], str) else np.asarray(each[0]) for each in items]
    if len(items[0]) == 1:
        return array_collection(name, inputs)
    labels = np.array([np.asarray(each[1]) for each in items])
    if hasattr(dataset, "classes") and getattr(dataset, "target_transform", None) is None:
        labels = np.array(dataset.classes)[labels] if labels.dtype.kind in "ui" else labels
    return array_collection(name, inputs, labels)


def _pair(item: Any) -> tuple[Any, ...]:
    return tuple(item[:2]) if isinstance(item, tuple | list) else (item,)
