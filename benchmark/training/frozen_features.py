"""A frozen network's features for every image."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ..networks.precision import at_precision
from .batches import DTYPES, Scaling, as_tensor

# On a CPU, a small batch's activations stay in the processor's cache.
_BATCH = {"cpu": 32, "cuda": 128}
_USUAL_VALUES = 3 * 224**2  # Larger images go in smaller batches.


def extracted(
    body: nn.Module, images: NDArray[Any], enlarged: int, device: torch.device, precision: str
) -> Iterator[NDArray[np.float32]]:
    """`enlarged` counts the values in an image as `body` sees it."""
    stored, dtype = as_tensor(images), DTYPES[precision]
    network, scaling = (
        at_precision(body, dtype).to(device).eval(),
        Scaling.fit(stored, dtype, False),
    )
    size = math.ceil(_BATCH[device.type] * min(1, _USUAL_VALUES / enlarged))
    for batch in stored.split(size):
        with torch.no_grad():
            features = network(scaling(batch.to(device)).movedim(-1, 1))
        yield features.cpu().numpy()
