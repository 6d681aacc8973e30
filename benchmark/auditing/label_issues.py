"""From out-of-sample probabilities to a ranking of the labels, and those to change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.dataset import Integers
from ..data.noise import Matrix, count_matrix
from .features import checked_labels
from .noise_rate import NoiseRate, estimate_noise_rate, surest

# Annotators and rules overuse some labels, and a model learns to as well. So its probabilities
# are divided by each label's share to this power. At 1, large classes would be doubted unfairly.
_EVENING = 0.4
# The log odds by which another class must lead for a label to be changed: the least, and how much
# more each time that the noise among the surest predictions falls by e from the third number.
_LEAST_LEAD, _LEAD_PER_E, _PLAINLY_NOISY, _LEAST_NOISE = 1.1, 0.35, 0.12, 0.0001
# Disputes beyond this many times those among the surest predictions are taken as the model's own
# errors. Where these pass the usual share, the lead must grow in step with them.
_NOISE_PER_SURE, _USUAL_ERRORS, _LEAD_PER_ERROR = 2.5, 0.1, 25
# The shares of the predictions that count as very sure, and as sure.
_VERY_SURE, _SURE = 0.2, 0.6


@dataclass(frozen=True)
class LabelIssues:
    # From 0 to 1: the higher, the likelier the label is wrong.
    scores: NDArray[np.float64]
    suggestions: Integers
    # The labels to change, and those to look at, which include them.
    flagged: NDArray[np.bool_]
    review: NDArray[np.bool_]
    # T[i, j] = P(given j | true i).
    transition: Matrix
    rate: NoiseRate


def towards_equal_classes(logs: NDArray[Any], shares: NDArray[Any]) -> NDArray[Any]:
    return logs - _EVENING * np.log(np.maximum(shares, 0.5 / len(logs))).astype(logs.dtype)


def find_label_issues(probabilities: NDArray[Any], labels: Integers) -> LabelIssues:
    """`probabilities` come from a model that did not train on the sample that it judges."""
    probabilities = np.asarray(probabilities)
    count, classes = probabilities.shape
    labels = checked_labels(labels, count, classes)
    logs = np.log(np.maximum(probabilities, 1e-30, dtype=np.float32))
    guesses, leads = _best_two(logs)
    rate = estimate_noise_rate(guesses, leads, labels, classes)
    sure, very_sure = (surest(guesses, leads, share) for share in (_SURE, _VERY_SURE))

    logs = towards_equal_classes(logs, np.bincount(labels, minlength=classes) / count)
    suggestions, own = logs.argmax(1), (np.arange(count), labels)
    against = logs.max(1) - logs[own]
    weights = np.exp(logs, out=logs)
    given = weights[own].astype(float)
    weights[own] = 0
    others = weights.sum(1, dtype=float)
    disputed = guesses != labels
    own_errors = disputed.mean() - _NOISE_PER_SURE * disputed[very_sure].mean() - _USUAL_ERRORS
    needed = _lead_needed(guesses[very_sure], labels[very_sure], classes)
    needed += _LEAD_PER_ERROR * max(0, own_errors)
    return LabelIssues(
        scores=others / (others + given),
        suggestions=suggestions,
        flagged=against > needed[labels],
        review=suggestions != labels,
        transition=count_matrix(guesses[sure], labels[sure], classes),
        rate=rate,
    )


def _best_two(logs: NDArray[Any]) -> tuple[Integers, NDArray[Any]]:
    """Each sample's likeliest class, and its lead over the next."""
    guesses = logs.argmax(1)
    best = np.arange(len(logs)), guesses
    top = logs[best]
    logs[best] = -np.inf
    leads = top - logs.max(1)
    logs[best] = top
    return guesses, leads


def _lead_needed(guesses: Integers, labels: Integers, classes: int) -> NDArray[np.float64]:
    """For each label. The less often it strays onto sure samples, the more it is believed."""
    strays = np.bincount(labels[labels != guesses], minlength=classes)
    others = len(guesses) - np.bincount(guesses, minlength=classes)
    expected = strays.sum() * others / max(1, int(others.sum()))
    noise = strays.sum() / len(guesses) * (strays + 0.1) / (expected + 0.1)
    rarity = np.log(_PLAINLY_NOISY / (noise + _LEAST_NOISE))
    return _LEAST_LEAD + _LEAD_PER_E * rarity.clip(0)


def issues_by_consensus(probabilities: NDArray[Any], labels: Integers) -> LabelIssues:
    """These probabilities have weighed the votes already, so they need no model of the noise."""
    scores = 1 - probabilities[np.arange(len(labels)), labels].astype(float)
    guesses = probabilities.argmax(1)
    transition = count_matrix(guesses, labels, probabilities.shape[1])
    doubt, estimate = float(1 - probabilities.max(1).mean()), float(scores.mean())
    rate = NoiseRate(estimate, max(0, estimate - doubt), min(1, estimate + doubt))
    return LabelIssues(scores, guesses, guesses != labels, scores > 0.25, transition, rate)
