"""Which training samples a run learns from, validates on and trusts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..utils.errors import UsageError
from ..utils.hashing import random_stream
from .dataset import Integers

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


def split_by_group(
    order: Integers, at: int | Sequence[int], groups: Integers | None
) -> list[Integers]:
    """As `np.array_split(order, at)`, with each cut moved to the nearest gap between groups."""
    parts = np.array_split(order, at)
    if groups is None:
        return parts
    # A group goes where its lowest row stands. Its earliest member would put large groups first.
    by_row = np.argsort(order)
    _, lowest, members = np.unique(groups[order[by_row]], return_index=True, return_inverse=True)
    sizes = np.array([len(each) for each in parts])
    # One that would by itself overfill a held-out part goes last.
    too_large = np.bincount(members) > sizes[sizes > 0].min()
    place = (by_row[lowest] + len(order) * too_large)[members]
    by_place = np.argsort(place, kind="stable")
    gaps = np.flatnonzero(np.diff(place[by_place], prepend=-1, append=-1))
    cuts, last = [], 0
    if (needed := np.count_nonzero(sizes)) > len(lowest):
        raise UsageError(f"{len(lowest)} groups of samples cannot be split into {needed} parts.")
    for number, wanted in enumerate(sizes.cumsum()[:-1]):
        if sizes[number]:  # It gets a group at least, and leaves one for each later part.
            latest = len(lowest) - np.count_nonzero(sizes[number + 1 :])
            last = int(np.clip(np.abs(gaps - wanted).argmin(), last + 1, latest))
        cuts.append(gaps[last])
    return np.split(order[by_row][by_place], cuts)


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
    labels: Integers,
    seed: int,
    subset: int | None,
    val_fraction: float,
    trusted: int,
    classes: int,
    groups: Integers | None = None,
) -> Split:
    """Trusted samples come from the first `classes` classes, which the network can name."""
    _, val_size = split_sizes(len(labels), subset, val_fraction, trusted)
    chosen = stratified_order(labels, random_stream(seed, "subset"))[:subset]
    # Not stratified: someone with noisy labels could not stratify by the true ones.
    shuffled = random_stream(seed, "validation").permutation(chosen)
    val, rest = split_by_group(shuffled, [val_size], groups)
    rest = rest[stratified_order(labels[rest], random_stream(seed, "trusted"))]
    rest = rest[np.argsort(labels[rest] >= classes, kind="stable")]
    trusted_rows, train = split_by_group(rest, [trusted], groups)
    return Split(
        np.sort(train), np.sort(val), np.sort(trusted_rows[labels[trusted_rows] < classes])
    )
