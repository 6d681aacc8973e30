"""The data sets that can be asked for by name."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dat_bench.data import class_maps
from dat_bench.data.dataset import Dataset
from dat_bench.data.downloads import read_torchvision
from dat_bench.data.splits import stratified_order


def _read_digits(data_dir: Path) -> list[NDArray[Any]]:
    from sklearn.datasets import load_digits  # A second to import; other data sets skip it.

    digits = load_digits()
    inputs = (digits.images[..., None] / 16).astype(np.float32)
    labels = digits.target.astype(np.int64)
    # The set has no test split of its own: a fixed, stratified quarter serves for every seed.
    order = stratified_order(labels, np.random.default_rng(0))
    test, train = (np.sort(part) for part in np.split(order, [450]))
    return [inputs[train], labels[train], inputs[test], labels[test]]


@dataclass(frozen=True)
class Source:
    """`read(data_dir)` gives training inputs and labels, then test inputs and labels."""

    read: Callable[[Path], list[NDArray[Any]]]
    num_classes: int
    class_map: dict[int, int]
    recipe: str
    summary: str


DATASETS = {
    "digits": Source(
        _read_digits, 10, class_maps.DIGITS, "digits", "1,797 8x8 digits; no download"
    ),
    "mnist": Source(
        partial(read_torchvision, "MNIST"), 10, class_maps.DIGITS, "mnist", "70,000 28x28 digits"
    ),
    "fashion-mnist": Source(
        partial(read_torchvision, "FashionMNIST"),
        10,
        class_maps.FASHION_MNIST,
        "mnist",
        "70,000 28x28 pictures of clothes",
    ),
    "cifar10": Source(
        partial(read_torchvision, "CIFAR10"),
        10,
        class_maps.CIFAR10,
        "cifar",
        "60,000 32x32 photographs",
    ),
    "cifar100": Source(
        partial(read_torchvision, "CIFAR100"),
        100,
        class_maps.CIFAR100,
        "cifar",
        "60,000 32x32 photographs",
    ),
}


def load_dataset(name: str, data_dir: Path | None = None) -> Dataset:
    folder = data_dir or Path(os.environ.get("DAT_BENCH_DATA") or "~/.cache/dat-bench")
    source = DATASETS[name]
    train_inputs, train_labels, test_inputs, test_labels = source.read(folder.expanduser())
    return Dataset(
        name,
        train_inputs,
        train_labels,
        test_inputs,
        test_labels,
        source.num_classes,
        source.class_map,
    )
