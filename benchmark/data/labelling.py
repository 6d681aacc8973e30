"""The labels and the split of one run: the same for every method that shares its seed."""

from dataclasses import dataclass

import numpy as np

from dat_bench.data.dataset import Dataset, Integers
from dat_bench.data.noise import Matrix, Noise, count_matrix
from dat_bench.data.splits import Split, make_split


@dataclass(frozen=True)
class Labelling:
    given: Integers
    split: Split
    num_classes: int
    # What a privileged method may be told; None where it is not known.
    noise_rate: float | None
    transition: Matrix | None


def label(
    dataset: Dataset, noise: Noise, seed: int, subset: int | None, val_fraction: float, trusted: int
) -> Labelling:
    true, given = dataset.truth, noise.corrupt(dataset, seed)
    classes = noise.known_classes or dataset.num_classes
    split = make_split(true, seed, subset, val_fraction, trusted, classes, dataset.groups)
    if not dataset.knows_truth:
        return Labelling(given, split, classes, None, None)
    # A model that has no matrix of its own is described by what it did to the whole set.
    matrix = noise.transition if dataset.labels_are_true else None
    matrix = count_matrix(true, given, dataset.num_classes) if matrix is None else matrix
    rate = round(float(np.mean(1 - matrix.diagonal()[true])), 9)
    return Labelling(given, split, classes, rate, None if noise.known_classes else matrix)
