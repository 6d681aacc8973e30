"""From out-of-sample probabilities to the noise rate, its matrix and the labels to doubt."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dat_bench.data.dataset import Integers
from dat_bench.data.noise import Matrix, count_matrix

# Of the samples predicted as a class, the surest share is taken truly to be of it. More would
# count the networks' own errors as noise; fewer would miss the noise on ambiguous samples.
_SURE_SHARE = 0.7


@dataclass(frozen=True)
class Verdicts:
    # One minus the probability of the given label.
    scores: NDArray[np.float64]
    suggestions: Integers
    flagged: NDArray[np.bool_]
    # T[i, j] = P(given j | true i).
    transition: Matrix
    noise_rate: float


def judge(probabilities: NDArray[np.float64], labels: Integers) -> Verdicts:
    count, classes = probabilities.shape
    scores, guesses = 1 - probabilities[np.arange(count), labels], probabilities.argmax(1)
    runner_up, top = np.partition(probabilities, -2, axis=1)[:, -2:].T
    doubtful_last = np.argsort(runner_up / top, kind="stable")
    grouped = doubtful_last[np.argsort(guesses[doubtful_last], kind="stable")]
    sizes = np.bincount(guesses, minlength=classes)
    groups = np.split(grouped, sizes.cumsum()[:-1])
    sure = np.concatenate([each[: math.ceil(_SURE_SHARE * len(each))] for each in groups])
    transition = count_matrix(guesses[sure], labels[sure], classes)
    rate = float(sizes @ (1 - transition.diagonal()) / count)
    # As many as are thought to be wrong, among those that have another label to take.
    ranked = np.argsort(-scores, kind="stable")
    flagged = np.zeros(count, bool)
    flagged[ranked[guesses[ranked] != labels[ranked]][: round(rate * count)]] = True
    return Verdicts(scores, guesses, flagged, transition, rate)
