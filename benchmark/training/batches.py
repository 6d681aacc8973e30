"""Samples, fetched by index a whole batch at a time."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..data.dataset import Dataset
from ..networks.text_models import WordEmbeddings
from .augment import crop_and_flip, distort, drop_tokens

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.float32}
SMALLEST_BATCH = 2  # BatchNorm cannot train on fewer.
_USUAL_VALUES = 64 * 64 * 3  # Larger samples are scored in smaller pieces.
_SMALLEST_CHUNK = 4
# The share of a GPU's memory that one copy of the data may take. Up to four workers each hold one.
_DATA_SHARE = 1 / 8


def as_tensor(stored: NDArray[Any]) -> Tensor:
    # torch warns of a read-only array, which a cache is. Nothing writes to stored samples.
    with warnings.catch_warnings(action="ignore"):
        return torch.from_numpy(stored)


def fits_on(device: torch.device, dataset: Dataset) -> bool:
    if device.type == "cpu":
        return True
    room = _DATA_SHARE * torch.cuda.get_device_properties(device).total_memory
    return dataset.train_inputs.nbytes + dataset.test_inputs.nbytes <= room


@lru_cache(maxsize=1)
def stored_inputs(dataset: Dataset, device: torch.device) -> tuple[Tensor, Tensor]:
    """The training and test inputs, uploaded once for all of a worker's runs if they fit."""
    home = device if fits_on(device, dataset) else torch.device("cpu")
    return as_tensor(dataset.train_inputs).to(home), as_tensor(dataset.test_inputs).to(home)


def chunk_size(on_gpu: bool, values: int) -> int:
    """How many samples of this many values to score at once."""
    most = 1024 if on_gpu else 256
    return max(_SMALLEST_CHUNK, min(most, most * _USUAL_VALUES // values))


@dataclass(frozen=True)
class Scaling:
    """Stored values to network inputs: `stored * factor + offset`, in `dtype`."""

    dtype: torch.dtype
    factor: Tensor | float
    offset: Tensor | None = None
    # Where the stored values are token numbers, these embed them first.
    words: WordEmbeddings | None = None

    @classmethod
    def fit(cls, stored: Tensor, dtype: torch.dtype, normalise: bool) -> Scaling:
        """The scaling to [0, 1], or with `normalise` to zero mean and unit variance by channel."""
        if not normalise:
            return cls(dtype, 1 / 255 if stored.dtype == torch.uint8 else 1)
        deviation, mean = torch.std_mean(stored.flatten(0, -2).float(), dim=0)
        deviation = torch.where(deviation > 0, deviation, 1)
        return cls(dtype, 1 / deviation, -mean / deviation)

    def __call__(self, stored: Tensor) -> Tensor:
        scaled = (self.words(stored) if self.words else stored.float()).mul_(self.factor)
        return (scaled if self.offset is None else scaled.add_(self.offset)).to(self.dtype)


@dataclass(frozen=True, eq=False)
class Samples:
    """Some `rows` of a stored array, with a label for each. The array is shared, not copied."""

    stored: Tensor
    rows: Tensor
    labels: Tensor
    scaling: Scaling
    # The values in a sample once the backbone has enlarged it, if it does.
    enlarged: int = 0
    # For each row of the stored array, its group in `Dataset.groups`.
    groups: NDArray[np.int64] | None = None
    crop_padding: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Tensor | slice) -> Samples:
        return replace(self, rows=self.rows[indices], labels=self.labels[indices])

    def inputs(
        self, indices: Tensor | slice, augment: bool = False, strong: bool = False
    ) -> Tensor:
        # index_select is several times quicker than indexing with a tensor.
        rows = (
            self.rows[indices] if isinstance(indices, slice) else self.rows.index_select(0, indices)
        )
        # A set too large for the GPU stays in the host's memory, or on its disk.
        gathered = self.stored.index_select(0, rows.to(self.stored.device)).to(rows.device)
        if augment and gathered.ndim == 4:
            gathered = crop_and_flip(gathered, self.crop_padding)
        if strong:
            words = self.scaling.words
            gathered = drop_tokens(*words.parts(gathered)) if words else distort(gathered)
        # Moving the axis of (B, H, W, C) gives torch's channels-last layout with no copy.
        return self.scaling(gathered).movedim(-1, 1)

    def chunks(self) -> Iterator[Tensor]:
        """Every input in order, unaugmented, in pieces that suit the device."""
        size = chunk_size(self.rows.is_cuda, max(self.enlarged, self.stored[0].numel()))
        return (self.inputs(slice(start, start + size)) for start in range(0, len(self), size))


@dataclass(frozen=True, eq=False)
class IndexedBatch:
    """Gathered on first use, inside the step, so that a recorded step includes the gather."""

    samples: Samples
    indices: Tensor
    augment: bool

    @cached_property
    def inputs(self) -> Tensor:
        return self.weak_view()

    @cached_property
    def labels(self) -> Tensor:
        return self.samples.labels.index_select(0, self.indices)

    def weak_view(self) -> Tensor:
        return self.samples.inputs(self.indices, self.augment)

    def strong_view(self) -> Tensor:
        return self.samples.inputs(self.indices, self.augment, strong=True)


def shuffled_batches(
    samples: Samples, among: Tensor | None, size: int, augment: bool, rng: np.random.Generator
) -> Iterator[IndexedBatch]:
    """One pass in batches of one size: what is left over waits for another shuffle."""
    count = len(samples if among is None else among)
    if count < SMALLEST_BATCH:
        return
    size, device = min(size, count), samples.rows.device
    order = torch.from_numpy(rng.permutation(count)[: count - count % size]).to(device)
    if among is not None:
        order = among.to(device)[order]
    for indices in order.view(-1, size):
        yield IndexedBatch(samples, indices, augment)
