"""Which training samples a run learns from, validates on and trusts."""

from dataclasses import dataclass

import numpy as np

from dat_bench.data.dataset import Integers
from dat_bench.errors import UsageError
from dat_bench.hashing import random_stream

SMALLEST_TRAINING_SET = 10


@dataclass(frozen=True)
class Split:
    """Rows of the data set's training arrays, ascending so that order says nothing of class."""

    train: Integers
    val: Integers
    trusted: Integers


def stratified_order(labels: Integers, rng: np.random.Generator) -> Integers:
    """A random order of which every prefix has the classes in proportion.

    scikit-learn's splitters refuse a class of one and a part smaller than the class count.
    """
    place = np.empty(len(labels))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        place[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(place, kind="stable")


def split_sizes(
    available: int, subset: int | None, val_fraction: float, trusted: int
) -> tuple[int, int]:
    """The number of samples for training, and for validation."""
    if subset is not None and subset > available:
        raise UsageError(f"Bad subset {subset}: there are only {available} training samples.")
    total = subset or available
    val = max(1, round(total * val_fraction)) if val_fraction else 0
    train = total - val - trusted
    if train < SMALLEST_TRAINING_SET:
        raise UsageError(
            f"Of {total} samples, {val} are for validation and {trusted} trusted, which leaves "
            f"fewer than {SMALLEST_TRAINING_SET} to train on. Change --subset, --val-fraction "
            "or --trusted."
        )
    return train, val


def make_split(
    labels: Integers, seed: int, subset: int | None, val_fraction: float, trusted: int, classes: int
) -> Split:
    """Trusted samples come from the first `classes` classes, which the network can name."""
    _, val_size = split_sizes(len(labels), subset, val_fraction, trusted)
    chosen = stratified_order(labels, random_stream(seed, "subset"))[:subset]
    # Not stratified: someone with noisy labels could not stratify by the true ones.
    val, rest = np.split(random_stream(seed, "validation").permutation(chosen), [val_size])
    rest = rest[stratified_order(labels[rest], random_stream(seed, "trusted"))]
    rest = rest[np.argsort(labels[rest] >= classes, kind="stable")]
    return Split(np.sort(rest[trusted:]), np.sort(val), np.sort(rest[:trusted]))
