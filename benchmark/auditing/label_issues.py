"""From out-of-sample probabilities to the noise rate, its matrix and the labels to change."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.dataset import Integers
from ..data.noise import Matrix, count_matrix

# Of the samples predicted as a class, the surest share is taken truly to be of it. More would
# count the networks' own errors as noise; fewer would miss the noise on ambiguous samples.
_SURE_SHARE = 0.6
# The matrix holds some of those errors too, so for scoring it is evened out with this many times
# its mean flip. The least rate keeps a ranking where no noise is found.
_EVENING, _LEAST_RATE = 3, 0.01


@dataclass(frozen=True)
class LabelIssues:
    # The probability that the label is wrong, given the sample and the estimated noise.
    scores: NDArray[np.float64]
    suggestions: Integers
    flagged: NDArray[np.bool_]
    # T[i, j] = P(given j | true i).
    transition: Matrix
    noise_rate: float


def find_label_issues(probabilities: NDArray[np.float64], labels: Integers) -> LabelIssues:
    count, classes = probabilities.shape
    guesses = probabilities.argmax(1)
    runner_up, top = np.partition(probabilities, -2, axis=1)[:, -2:].T
    doubtful_last = np.argsort(runner_up / top, kind="stable")
    grouped = doubtful_last[np.argsort(guesses[doubtful_last], kind="stable")]
    sizes = np.bincount(guesses, minlength=classes)
    groups = np.split(grouped, sizes.cumsum()[:-1])
    sure = np.concatenate([each[: math.ceil(_SURE_SHARE * len(each))] for each in groups])
    transition = count_matrix(guesses[sure], labels[sure], classes)
    rate = float(sizes @ (1 - transition.diagonal()) / count)
    evened = transition + _EVENING * max(rate, _LEAST_RATE) / (classes - 1)
    joint = probabilities * (evened / evened.sum(1, keepdims=True)).T[labels]
    scores = 1 - joint[np.arange(count), labels] / joint.sum(1)
    # As many as are thought to be wrong, among those that have another label to take.
    ranked = np.argsort(-scores, kind="stable")
    flagged = np.zeros(count, bool)
    flagged[ranked[guesses[ranked] != labels[ranked]][: round(rate * count)]] = True
    return LabelIssues(scores, guesses, flagged, transition, rate)


def issues_by_consensus(probabilities: NDArray[Any], labels: Integers) -> LabelIssues:
    """These probabilities have weighed the votes already, so they need no model of the noise."""
    scores = 1 - probabilities[np.arange(len(labels)), labels].astype(float)
    guesses = probabilities.argmax(1)
    transition = count_matrix(guesses, labels, probabilities.shape[1])
    return LabelIssues(scores, guesses, guesses != labels, transition, float(scores.mean()))
