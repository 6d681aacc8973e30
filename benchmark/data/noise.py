"""Noise models: how true labels become given labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dat_bench.data.class_maps import cycles
from dat_bench.data.dataset import Dataset, Integers
from dat_bench.errors import UsageError, match_name
from dat_bench.hashing import random_stream

Matrix = NDArray[np.float64]


def _clean(dataset: Dataset) -> Matrix:
    """No label changes."""
    return np.eye(dataset.num_classes)


def _symmetric(dataset: Dataset) -> Matrix:
    """To any other class, so always wrong."""
    return (1 - np.eye(dataset.num_classes)) / (dataset.num_classes - 1)


def _uniform(dataset: Dataset) -> Matrix:
    """Redrawn from all classes, the true one included."""
    return np.full((dataset.num_classes,) * 2, 1 / dataset.num_classes)


def _pair(dataset: Dataset) -> Matrix:
    """To the next class."""
    return _mapped(dataset, cycles([range(dataset.num_classes)]))


def _asymmetric(dataset: Dataset) -> Matrix:
    """Along the data set's map of similar classes; CIFAR-100 within its superclasses."""
    return _mapped(dataset, dataset.class_map)


def _blocks(dataset: Dataset) -> Matrix:
    """To the next of five consecutive labels, as most published CIFAR-100 code does."""
    classes = range(dataset.num_classes)
    return _mapped(dataset, cycles(classes[start : start + 5] for start in classes[::5]))


def _mapped(dataset: Dataset, targets: dict[int, int]) -> Matrix:
    return _clean(dataset)[[targets.get(each, each) for each in range(dataset.num_classes)]]


# Row i says where a label of class i goes when the noise strikes it.
NOISE_TYPES: dict[str, Callable[[Dataset], Matrix]] = {
    "clean": _clean,
    "sym": _symmetric,
    "uniform": _uniform,
    "pair": _pair,
    "asym": _asymmetric,
    "asym-blocks": _blocks,
}


@dataclass(frozen=True)
class Noise:
    kind: str
    rate: float = 0.0

    def __str__(self) -> str:
        return self.kind if self.kind == "clean" else f"{self.kind}:{self.rate:g}"

    def transition(self, dataset: Dataset) -> Matrix:
        """T[i, j] = P(given j | true i)."""
        return (1 - self.rate) * _clean(dataset) + self.rate * NOISE_TYPES[self.kind](dataset)

    def expected_rate(self, dataset: Dataset) -> float:
        """The share of training labels expected to be wrong."""
        wrong = 1 - self.transition(dataset).diagonal()
        return round(float(wrong[dataset.train_labels].mean()), 9)

    def corrupt(self, dataset: Dataset, seed: int) -> Integers:
        """Given labels for the whole training set. A higher rate only adds flips."""
        true = dataset.train_labels
        struck, draws = random_stream(seed, "noise").random((2, len(true)))
        given = true.copy()
        for source, row in enumerate(NOISE_TYPES[self.kind](dataset).cumsum(1)):
            hit = (true == source) & (struck < self.rate)
            given[hit] = np.searchsorted(row, draws[hit] * row[-1], side="right")
        return given


def parse_noise(texts: Iterable[str]) -> list[Noise]:
    """Read `clean`, `sym:0.2,0.5` or `sym:20%,pair:0.45`."""
    found = []
    for text in texts:
        kind = None
        for word in text.strip(" ,").split(","):
            name, colon, rate = (part.strip() for part in word.rpartition(":"))
            if colon:
                kind = match_name("noise type", name, NOISE_TYPES)
            elif kind is None or rate[:1].isalpha():
                kind, rate = match_name("noise type", rate, NOISE_TYPES), ""
            found.append(Noise(kind, _rate(kind, rate)))
    return list(dict.fromkeys(found))


def _rate(kind: str, text: str) -> float:
    if kind == "clean":
        if text.strip("0."):
            raise UsageError(f"Noise 'clean' takes no rate, but got {text!r}.")
        return 0.0
    if not text:
        raise UsageError(f"Noise {kind!r} needs a rate, as in {kind}:0.2,0.4.")
    try:
        rate = round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)
    except ValueError:
        rate = np.nan
    if not 0 <= rate <= 1:
        raise UsageError(
            f"Bad rate {text!r} for noise {kind!r}: give a share from 0 to 1, as in {kind}:0.2."
        )
    return abs(rate)  # -0 is 0.
