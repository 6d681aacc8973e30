"""The labels and the split of one run: the same for every method that shares its seed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..config.spec import RunSpec
from ..utils.hashing import array_digest
from .dataset import Dataset, Integers
from .noise import Matrix, Noise, count_matrix, count_pairs
from .splits import Split, make_split

# The noise matrix is stored with every run up to the first count of classes, and with seed 0 up
# to the second.
_FEW_CLASSES, _MANY_CLASSES = 20, 100


@dataclass(frozen=True)
class Labelling:
    given: Integers
    split: Split
    num_classes: int
    # What a privileged method may be told; None where it is not known.
    noise_rate: float | None = None
    transition: Matrix | None = None

    def test_rows(self, dataset: Dataset) -> Integers:
        """Under open-set noise, the withheld classes are not tested."""
        return np.flatnonzero(dataset.test_labels < self.num_classes)

    def facts(self, dataset: Dataset, seed: int) -> dict[str, Any]:
        """What a run's record says about its data."""
        train, val, classes = self.split.train, self.split.val, dataset.num_classes
        true, given = dataset.truth[train], self.given[train]
        wrong = int((true != given).sum())
        measurable = dataset.knows_truth or wrong
        facts: dict[str, Any] = {
            "actual_rate": round(wrong / len(train), 6) if measurable else None,
            "classes": self.num_classes,
            "n_train": len(train),
            "n_val": len(val),
            "n_test": len(self.test_rows(dataset)),
            # Equal for runs that are paired: the same split with the same given labels.
            "pairing": array_digest(train, val, given, self.given[val]),
        }
        if measurable and classes <= (_FEW_CLASSES if seed else _MANY_CLASSES):
            facts["noise_counts"] = count_pairs(true, given, classes).tolist()
            facts["class_names"] = list(dataset.class_names)
        return facts


def draw_labelling(spec: RunSpec, dataset: Dataset, noise: Noise) -> Labelling:
    true, given = dataset.truth, noise.corrupt(dataset, spec.seed)
    classes, val_fraction = noise.known_classes or dataset.num_classes, spec.recipe.val_fraction
    split = make_split(
        true, spec.seed, spec.subset, val_fraction, spec.trusted, classes, dataset.groups
    )
    if noise.relabel:
        given[split.train] = noise.relabel(dataset, split.train)
    if not dataset.knows_truth:
        return Labelling(given, split, classes)
    # Noise that has no matrix of its own is described by what it did to the whole set.
    matrix = noise.transition if dataset.labels_are_true else None
    matrix = count_matrix(true, given, dataset.num_classes) if matrix is None else matrix
    rate = round(float(np.mean(1 - matrix.diagonal()[true])), 9)
    return Labelling(given, split, classes, rate, None if noise.known_classes else matrix)
