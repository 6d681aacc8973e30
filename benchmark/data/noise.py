"""Noise models: how true labels become given labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..utils.errors import UsageError
from ..utils.hashing import random_stream
from ..utils.naming import noise_name
from .dataset import Dataset, Integers

Matrix = NDArray[np.float64]
Draw = Callable[[Dataset, float, np.random.Generator], Integers]


@dataclass(frozen=True, eq=False)
class Noise:
    """One noise setting on one data set."""

    kind: str
    rate: float
    draw: Draw
    # T[i, j] = P(given j | true i), where the model is defined by one.
    transition: Matrix | None = None
    # Under open-set noise, the classes that remain.
    known_classes: int | None = None
    # A hash of a plugin's code.
    code: str = ""
    # Labels for these training rows alone, where a sample's label depends on the other samples.
    relabel: Callable[[Dataset, Integers], Integers] | None = None

    def __str__(self) -> str:
        return noise_name(self.kind, self.rate, ":")

    def corrupt(self, dataset: Dataset, seed: int) -> Integers:
        """Given labels for the whole training set."""
        true = dataset.train_labels.copy()
        given = np.asarray(self.draw(dataset, self.rate, random_stream(seed, "noise")))
        if not np.array_equal(true, dataset.train_labels):
            dataset.train_labels[:] = true
            raise UsageError(f"Noise {self.kind} edits the true labels; it must work on a copy.")
        if given.shape != true.shape or not np.isin(given, range(dataset.num_classes)).all():
            raise UsageError(f"Noise {self.kind} must return one class for each training sample.")
        return given.astype(np.int64)


def redraw(true: Integers, rate: float, targets: Matrix, rng: np.random.Generator) -> Integers:
    """With probability `rate`, draw a label from its class's row. A higher rate only adds flips."""
    flips, draws = rng.random((2, len(true)))
    given = true.copy()
    for source, row in enumerate(targets.cumsum(1)):
        hit = (true == source) & (flips < rate)
        given[hit] = np.searchsorted(row, draws[hit] * row[-1], side="right")
    return given


def class_conditional(
    kind: str, rate: float, targets: Matrix, redrawn: float | None = None
) -> Noise:
    """Noise that redraws a share of the labels (by default `rate`) from the rows of `targets`."""
    share = rate if redrawn is None else redrawn
    transition = (1 - share) * np.eye(len(targets)) + share * targets
    return Noise(
        kind, rate, lambda data, _, rng: redraw(data.train_labels, share, targets, rng), transition
    )


def to_others(classes: int) -> Matrix:
    return (1 - np.eye(classes)) / (classes - 1)


def along(class_map: dict[int, int], classes: int) -> Matrix:
    return np.eye(classes)[[class_map.get(each, each) for each in range(classes)]]


def open_set(rate: float, classes: int) -> Noise:
    """The last fifth of the classes is withheld, and its samples get any known label."""
    known = classes - max(1, classes // 5)
    if known < 2:
        raise UsageError("Noise 'open' needs at least three classes.")

    def draw(dataset: Dataset, rate: float, rng: np.random.Generator) -> Integers:
        given = redraw(dataset.train_labels, rate, to_others(known), rng)
        return np.where(given < known, given, rng.integers(known, size=len(given)))

    return Noise("open", rate, draw, known_classes=known)


def instance_dependent(dataset: Dataset, rate: float, rng: np.random.Generator) -> Integers:
    """Xia et al., 2020. The input decides where a label goes, not whether it does."""
    from scipy.stats import truncnorm

    true, classes = dataset.train_labels, dataset.num_classes
    if rate == 0:  # The truncated normal would still flip 8%.
        return true.copy()
    odds = truncnorm.ppf(rng.random(len(true)), -rate / 0.1, (1 - rate) / 0.1, rate, 0.1)
    flipped, given = rng.random(len(true)) < odds, true.copy()
    for source in range(classes):
        projection = rng.standard_normal((dataset.train_inputs[0].size, classes))
        rows = np.flatnonzero(flipped & (true == source))
        scores = dataset.train_inputs[rows].reshape(-1, len(projection)) @ projection
        scores[:, source] = -np.inf
        # The largest score after Gumbel noise is a draw from the softmax.
        given[rows] = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return given


def count_pairs(true: Integers, given: Integers, classes: int) -> Integers:
    return np.bincount(true * classes + given, minlength=classes**2).reshape(classes, classes)


def count_matrix(true: Integers, given: Integers, classes: int) -> Matrix:
    """The realised transition matrix. A class with no samples keeps its label."""
    counts = count_pairs(true, given, classes)
    counts = counts + np.diag(counts.sum(1) == 0)
    return counts / counts.sum(1, keepdims=True)
