"""Arrays as the functions of an audit take them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.dataset import Integers
from ..data.ridge import Floats
from ..utils.errors import UsageError

_MEASURED = 20_000
# Images are compared at about this many pixels a side.
_SIDE = 16


def checked_labels(labels: Any, count: int, classes: int | None = None) -> Integers:
    found = np.asarray(labels)
    if found.shape != (count,) or found.dtype.kind not in "ui" or found.min() < 0:
        raise UsageError(f"The labels must be {count:,} class numbers from 0, one for each sample.")
    if classes and found.max() >= classes:
        raise UsageError(f"A label is {found.max()}, and there are only {classes} classes.")
    return found.astype(np.int64, copy=False)


def centred(features: Any, standardise: bool = False, like: Any = None) -> Floats:
    """Vectors with a mean of 0 and a mean square of 1: over all columns, or in each.

    Both are measured on `like`, if it is given. Images are made small first.
    """
    features = np.asarray(features)
    sample = features if like is None else np.asarray(like)
    sample = _vectors(sample[:: len(sample) // _MEASURED + 1])
    variances = sample.var(0) if standardise else sample.var(0).mean()
    found = np.subtract(_vectors(features), sample.mean(0), dtype=np.float32)
    found /= np.sqrt(np.where(variances > 0, variances, 1))
    if not np.isfinite(found.sum()):
        raise UsageError("The features hold NaN or infinity.")
    return found


def _vectors(inputs: NDArray[Any]) -> Floats:
    if inputs.ndim < 2 or inputs.dtype.kind not in "buif":
        raise UsageError("The features must be numbers, with a row for each sample.")
    if inputs.ndim > 2 and (step := min(inputs.shape[1:3]) // _SIDE) > 1:
        height, width = (each - each % step for each in inputs.shape[1:3])
        offsets = [(down, right) for down in (0, step // 2) for right in (0, step // 2)]
        inputs = np.stack([inputs[:, y:height:step, x:width:step] for y, x in offsets]).mean(
            0, np.float32
        )
    return np.asarray(inputs, np.float32).reshape(len(inputs), -1)
