"""Each sample's class probabilities as the other samples predict them, with no cross-validation.

Ridge regression has an exact formula for leaving one sample out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# In units of a sample's mean squared length.
_PENALTIES = np.logspace(-2, 2, 9)
# The penalty and the temperature are chosen on about this many scores.
_JUDGED = 400_000
# A kernel has fewer landmarks than asked for where it would have more values than this.
_MOST_VALUES, _FEWEST_LANDMARKS = 100_000_000, 100
_VALUES_AT_ONCE = 2**23


def log_softmax(scores: NDArray[Any]) -> NDArray[Any]:
    scores = np.asfortranarray(scores)  # NumPy is slow to reduce short rows in the other order.
    shifted = scores - scores.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def temperature(scores: Floats, targets: Floats) -> tuple[float, float]:
    """The least log loss of a softmax of the scores, and the factor on them that gives it."""
    from scipy.optimize import minimize_scalar  # Slow to import.

    judged = slice(None, None, targets.size // _JUDGED + 1)
    scores, targets = np.asfortranarray(scores[judged]), np.asfortranarray(targets[judged])
    scores = scores - scores.max(1, keepdims=True)
    own = float((scores * targets).sum(1).mean())

    def loss(power: float) -> float:
        factor = float(np.exp(power))
        return float(np.log(np.exp(factor * scores).sum(1)).mean()) - factor * own

    best = minimize_scalar(loss, bounds=(-4, 7), method="bounded", options={"xatol": 0.02})
    return best.fun, float(np.exp(best.x))


class LeaveOneOut:
    """Samples that share a number in `groups` are left out together."""

    def __init__(self, features: Floats, groups: NDArray[np.int64] | None = None) -> None:
        centred = features - features.mean(0, dtype=np.float64).astype(np.float32)
        sizes, turn = np.linalg.eigh((centred.T @ centred).astype(np.float64))
        kept = sizes > max(1e-6 * sizes[-1], 1e-12)
        turn = (turn[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
        # The last direction is the intercept, which has no penalty.
        self._basis = np.full((len(features), kept.sum() + 1), len(features) ** -0.5, np.float32)
        np.matmul(centred, turn, out=self._basis[:, :-1])
        penalties = _PENALTIES[:, None] * sizes.sum() / len(features)
        shrinkage = np.pad(
            sizes[kept] / (sizes[kept] + penalties), ((0, 0), (0, 1)), constant_values=1
        )
        self._shrinkage = shrinkage.astype(np.float32)
        self._leverage = np.square(self._basis) @ self._shrinkage.T
        self._groups = [] if groups is None else _by_size(groups)
        self.penalty = 0

    def log_probabilities(self, targets: Floats, choose: bool = True) -> Floats:
        """`targets` has a distribution over the classes for each sample.

        The penalty with the least log loss is used, or without `choose` the last one.
        """
        projected = self._basis.T @ targets
        if choose:
            judged = slice(None, None, 1 if self._groups else targets.size // _JUDGED + 1)
            losses = [
                temperature(self._scores(targets, projected, each, judged), targets[judged])[0]
                for each in range(len(_PENALTIES))
            ]
            self.penalty = int(np.argmin(losses))
        scores = self._scores(targets, projected, self.penalty, slice(None))
        return log_softmax(temperature(scores, targets)[1] * scores)

    def _scores(self, targets: Floats, projected: Floats, penalty: int, rows: slice) -> Floats:
        shrinkage = self._shrinkage[penalty]
        residuals = targets[rows] - self._basis[rows] @ (shrinkage[:, None] * projected)
        held_out = residuals / np.maximum(1 - self._leverage[rows, penalty, None], 1e-4)
        for members in self._groups:
            basis, own = self._basis[members] * np.sqrt(shrinkage), residuals[members]
            across = basis.swapaxes(1, 2)
            # Two forms of one formula. Each solves the smaller system.
            if members.shape[1] <= len(shrinkage):
                held_out[members] = np.linalg.solve(_complement(basis @ across), own)
            else:
                held_out[members] = own + basis @ np.linalg.solve(
                    _complement(across @ basis), across @ own
                )
        return targets[rows] - held_out


def _complement(matrices: Floats) -> Floats:
    return np.float32(1.0001) * np.eye(matrices.shape[1], dtype=np.float32) - matrices


def _by_size(groups: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """For each size above 1, a matrix with a row of members for each group of that size."""
    _, numbers, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order, sizes = np.argsort(numbers, kind="stable"), np.repeat(counts, counts)
    return [order[sizes == each].reshape(-1, each) for each in np.unique(counts[counts > 1])]


def kernel_features(
    inputs: NDArray[Any],
    rows: NDArray[np.int64],
    standardise: bool = True,
    most: int = 1000,
    seed: int = 0,
) -> Floats:
    """For these rows, up to `most` features whose products are a Gaussian kernel of the inputs."""
    count = min(most, max(_FEWEST_LANDMARKS, _MOST_VALUES // len(rows)))
    chosen = np.sort(np.random.default_rng(seed).permutation(rows)[:count])
    sample = np.asarray(inputs[chosen], np.float32).reshape(len(chosen), -1)
    mean, deviation = sample.mean(0), sample.std(0)

    def values(some: NDArray[np.int64]) -> Floats:
        found = np.asarray(inputs[some], np.float32).reshape(len(some), -1)
        if not standardise:
            return found
        return ((found - mean) / np.where(deviation > 0, deviation, 1)).clip(-10, 10)

    landmarks = values(chosen)

    def distances(points: Floats) -> Floats:
        squares = [np.einsum("ij,ij->i", each, each) for each in (points, landmarks)]
        return np.maximum(squares[0][:, None] + squares[1] - 2 * (points @ landmarks.T), 0)

    among = distances(landmarks)
    width = max(float(np.median(among)), float(among.mean()) / 10, 1e-6)
    # Nystroem's method. The small ridge lets two landmarks coincide.
    kernel = np.exp(-among.astype(np.float64) / width) + 1e-3 * np.eye(len(chosen))
    whitening = np.linalg.inv(np.linalg.cholesky(kernel)).T.astype(np.float32)
    found = np.empty((len(rows), len(chosen)), np.float32)
    step = _VALUES_AT_ONCE // max(landmarks.shape) + 1
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        found[part] = np.exp(distances(values(rows[part])) / -width) @ whitening
    return found
