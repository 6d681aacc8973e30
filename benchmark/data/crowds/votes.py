"""The labels that annotators gave."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Votes:
    """One entry a vote, sorted by sample. Every sample has at least one."""

    samples: Integers
    annotators: Integers
    labels: Integers
    num_classes: int

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def num_samples(self) -> int:
        return int(self.samples[-1]) + 1

    def of(self, rows: Integers) -> Votes:
        """The votes on these samples, which are numbered anew. So are their annotators."""
        place = np.full(self.num_samples, -1)
        place[rows] = np.arange(len(rows))
        samples = place[self.samples]
        kept = np.flatnonzero(samples >= 0)
        order = np.argsort(samples[kept], kind="stable")
        kept = kept[order]
        annotators = np.unique(self.annotators[kept], return_inverse=True)[1]
        return Votes(samples[kept], annotators, self.labels[kept], self.num_classes)

    def shares(self) -> NDArray[np.float32]:
        """For each sample, the share of its votes that each class got."""
        shape = self.num_samples, self.num_classes
        cells = self.samples * self.num_classes + self.labels
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        return (counts / counts.sum(1, keepdims=True)).astype(np.float32)

    def majority(self, rng: np.random.Generator) -> Integers:
        """Ties are broken at random, or the first class would win them all."""
        shares = self.shares()
        return ((shares == shares.max(1, keepdims=True)) * (1 + rng.random(shares.shape))).argmax(1)

    def one_at_random(self, rng: np.random.Generator) -> Integers:
        counts = np.bincount(self.samples)
        return self.labels[counts.cumsum() - counts + rng.integers(counts)]


def summing(groups: Integers) -> Any:
    """A sparse matrix whose product with one row for each vote sums the rows of each group."""
    from scipy.sparse import csr_array  # Slow to import.

    return csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
