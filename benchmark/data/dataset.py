"""A data set in memory."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dat_bench.hashing import array_digest

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs are images (N, H, W, C) or vectors (N, D): uint8 for 0-255, else ready to use."""

    name: str
    train_inputs: NDArray[Any]
    train_labels: Integers
    test_inputs: NDArray[Any]
    test_labels: Integers
    num_classes: int
    # The class that each confusable class is mistaken for under `asym` noise.
    class_map: dict[int, int] = field(default_factory=dict)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """One sample as a network sees it: (C, H, W) or (D,)."""
        *sides, channels = self.train_inputs.shape[1:]
        return (channels, *sides)

    @cached_property
    def fingerprint(self) -> str:
        class_map = np.array(sorted(self.class_map.items()), dtype=np.int64)
        return array_digest(
            self.train_inputs, self.train_labels, self.test_inputs, self.test_labels, class_map
        )
