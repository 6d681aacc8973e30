"""Names and random streams that follow from values alone."""

import hashlib
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def digest(value: Any, length: int = 12) -> str:
    """A hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def array_digest(*arrays: NDArray[Any]) -> str:
    return digest(
        [
            (array.shape, array.dtype.str, hashlib.sha256(array.ravel().data).hexdigest())
            for array in arrays
        ]
    )


def random_stream(seed: int, purpose: str, number: int = 0) -> np.random.Generator:
    """A generator of its own for each purpose, so that one draw never shifts another."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), number])


def torch_seed(seed: int, purpose: str, number: int = 0) -> int:
    return int(random_stream(seed, purpose, number).integers(2**63))
