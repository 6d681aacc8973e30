"""Each sample's class probabilities as the other samples predict them, with no cross-validation.

Ridge regression has an exact formula for leaving one sample out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# In units of a sample's mean squared length.
_PENALTIES = np.logspace(-2, 2, 9)
# The penalty and the temperature are chosen on at most this many samples.
_JUDGED = 20_000
# The kernel has this many landmarks, or fewer where its values would pass the second number.
_LANDMARKS, _MOST_VALUES, _FEWEST_LANDMARKS = 1000, 100_000_000, 100
_VALUES_AT_ONCE = 2**23


def log_softmax(scores: NDArray[Any]) -> NDArray[Any]:
    scores = np.asfortranarray(scores)  # NumPy is slow to reduce short rows in the other order.
    shifted = scores - scores.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def _temperature(scores: Floats, targets: Floats) -> tuple[float, float]:
    """The least log loss of a softmax of the scores, and the factor on them that gives it."""
    from scipy.optimize import minimize_scalar  # Slow to import.

    def loss(power: float) -> float:
        return -float((targets * log_softmax(float(np.exp(power)) * scores)).sum(1).mean())

    best = minimize_scalar(loss, bounds=(-4, 4), method="bounded", options={"xatol": 0.02})
    return best.fun, float(np.exp(best.x))


class LeaveOneOut:
    def __init__(self, features: Floats) -> None:
        centred = features - features.mean(0, dtype=np.float64).astype(np.float32)
        sizes, turn = np.linalg.eigh((centred.T @ centred).astype(np.float64))
        kept = sizes > 1e-6 * sizes[-1]
        self._basis = centred @ (turn[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
        penalties = _PENALTIES[:, None] * sizes.sum() / len(features)
        self._shrinkage = (sizes[kept] / (sizes[kept] + penalties)).astype(np.float32)
        self._leverage = np.square(self._basis) @ self._shrinkage.T + 1 / len(features)

    def log_probabilities(self, targets: Floats) -> Floats:
        """`targets` has a distribution over the classes for each sample."""
        centred = targets - targets.mean(0)
        projected = self._basis.T @ centred

        def scores(penalty: int, rows: slice) -> Floats:
            fitted = self._basis[rows] @ (self._shrinkage[penalty, :, None] * projected)
            room = np.maximum(1 - self._leverage[rows, penalty, None], 1e-4)
            return targets[rows] - (centred[rows] - fitted) / room

        judged = slice(None, None, len(targets) // _JUDGED + 1)
        (_, factor), penalty = min(
            (_temperature(scores(each, judged), targets[judged]), each)
            for each in range(len(_PENALTIES))
        )
        return log_softmax(factor * scores(penalty, slice(None)))


def kernel_features(inputs: NDArray[Any], rows: NDArray[np.int64]) -> Floats:
    """For these rows, features whose products are a Gaussian kernel of the standardised inputs."""
    count = min(_LANDMARKS, max(_FEWEST_LANDMARKS, _MOST_VALUES // len(rows)))
    chosen = np.sort(np.random.default_rng(0).permutation(rows)[:count])
    sample = np.asarray(inputs[chosen], np.float32).reshape(len(chosen), -1)
    mean, deviation = sample.mean(0), sample.std(0)

    def standardised(some: NDArray[np.int64]) -> Floats:
        values = np.asarray(inputs[some], np.float32).reshape(len(some), -1) - mean
        return (values / np.where(deviation > 0, deviation, 1)).clip(-10, 10)

    landmarks = standardised(chosen)

    def distances(points: Floats) -> Floats:
        squares = [np.square(each).sum(1) for each in (points, landmarks)]
        return squares[0][:, None] + squares[1] - 2 * points @ landmarks.T

    among = distances(landmarks)
    width = max(float(np.median(among)), 1e-6)
    sizes, turn = np.linalg.eigh(np.exp(-among / width).astype(np.float64))
    kept = sizes > 1e-6 * sizes[-1]
    whitening = (turn[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
    pieces = np.array_split(rows, len(rows) * max(landmarks.shape) // _VALUES_AT_ONCE + 1)
    return np.concatenate([np.exp(-distances(standardised(e)) / width) @ whitening for e in pieces])
