"""The data sets that can be asked for by name."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from . import class_maps
from .dataset import Dataset
from .downloads import read_torchvision
from .splits import stratified_order


def _read_digits(data_dir: Path) -> Dataset:
    # scikit-learn's own file, since importing it for `load_digits` takes as long as a short run.
    file = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    rows = np.loadtxt(str(file), np.int64, delimiter=",")
    inputs, labels = rows[:, :-1].reshape(-1, 8, 8) / 16, rows[:, -1]
    # The set has no test split of its own: a fixed, stratified quarter serves for every seed.
    order = stratified_order(labels, np.random.default_rng(0))
    test, train = (np.sort(part) for part in np.split(order, [450]))
    return Dataset(
        inputs[train], labels[train], inputs[test], labels[test], True, class_maps.DIGITS
    )


@dataclass(frozen=True)
class DatasetEntry:
    read: Callable[[Path], Dataset]
    recipe: str
    summary: str


DATASETS = {
    "digits": DatasetEntry(_read_digits, "digits", "1,797 8x8 digits; no download"),
    "mnist": DatasetEntry(
        partial(read_torchvision, "MNIST", "MNIST/raw", class_maps.DIGITS),
        "mnist",
        "70,000 28x28 digits",
    ),
    "fashion-mnist": DatasetEntry(
        partial(read_torchvision, "FashionMNIST", "FashionMNIST/raw", class_maps.FASHION_MNIST),
        "mnist",
        "70,000 28x28 pictures of clothes",
    ),
    "cifar10": DatasetEntry(
        partial(read_torchvision, "CIFAR10", "cifar-10-batches-py", class_maps.CIFAR10),
        "cifar",
        "60,000 32x32 photographs in 10 classes",
    ),
    "cifar100": DatasetEntry(
        partial(read_torchvision, "CIFAR100", "cifar-100-python", class_maps.CIFAR100),
        "cifar",
        "60,000 32x32 photographs in 100 classes",
    ),
}
STANDARD = frozenset(DATASETS)  # Before any plugin adds to them.


def data_folder(given: str | Path | None) -> Path:
    return Path(given or os.environ.get("DAT_BENCH_DATA") or "~/.cache/dat-bench").expanduser()


def load_dataset(name: str, data_dir: str | Path | None = None) -> Dataset:
    return DATASETS[name].read(data_folder(data_dir)).checked(name)
