"""A noise setting on its own, to look at or to use in other code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data.builtin import DATASETS, data_folder, load_dataset
from ..data.dataset import MOST_CLASSES, Dataset
from ..data.noise_types import NoiseRequest, parse_noise
from ..utils.errors import UsageError, match_name


def noisy_labels(
    dataset: str, noise: str, seed: int = 0, data_dir: str | Path | None = None
) -> pd.DataFrame:
    """`index`, `label` and `true_label` for the whole training set, as runs of this seed see it."""
    request = _one_setting(noise)
    data = load_dataset(match_name("data set", dataset, DATASETS), data_dir)
    given = request.on(data, data_folder(data_dir)).corrupt(data, seed)
    return pd.DataFrame({"label": given, "true_label": data.train_labels}).reset_index()


def add_noise(
    labels: Any,
    noise: str,
    seed: int = 0,
    *,
    num_classes: int | None = None,
    inputs: Any = None,
    class_map: dict[int, int] | None = None,
) -> NDArray[Any]:
    """A noisy copy of `labels`, as a run with this seed would draw it.

    Labels are class numbers from 0, or names, whose classes go in sorted order. `inst` needs the
    `inputs`, and `asym` a `class_map` from class numbers to those that they are mistaken for.
    """
    request = _one_setting(noise)
    given = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels)
    if given.ndim != 1 or not len(given) or pd.isna(given).any():
        raise UsageError("Give one label for each sample, with no gaps.")
    names, numbers = np.unique(given, return_inverse=True)
    if given.dtype.kind in "ui" and given.min() >= 0:
        count = num_classes or int(given.max()) + 1
        names, numbers = np.arange(min(count, MOST_CLASSES + 1)), given.astype(np.int64)
    if not max(2, int(numbers.max()) + 1) <= len(names) <= MOST_CLASSES:
        raise UsageError(
            f"The labels must be among 2 to {MOST_CLASSES:,} classes; see num_classes."
        )
    if inputs is None and request.kind == "inst":
        raise UsageError("Noise 'inst' depends on the samples: give them as `inputs`.")
    samples = np.zeros((len(given), 1)) if inputs is None else np.asarray(inputs)
    data = Dataset(samples, numbers, samples[:1], numbers[:1], True, class_map or {})
    data = replace(data, class_names=tuple(map(str, names))).checked("your data")
    return names[request.on(data, data_folder(None)).corrupt(data, seed)]


def _one_setting(noise: str) -> NoiseRequest:
    [request, *others] = parse_noise([noise])
    if others:
        raise UsageError(f"Give one noise setting, not {len(others) + 1}.")
    return request
