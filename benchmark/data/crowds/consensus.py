"""The consensus of a crowd: Dawid-Skene, in which nothing is ever evidence for itself.

A vote is weighed by its annotator's other votes, and a sample's prior comes from the other samples'
inputs. Every setting is then chosen by how well it predicts each vote from all the rest.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ridge import Floats, LeaveOneOut, log_softmax
from .votes import Integers, Votes, summing

_ROUNDS, _SCALINGS = 10, 100
# In pseudo-votes: how firmly an annotator's confusions are held to the crowd's, and their accuracy.
_CONFUSION_PRIORS, _ACCURACY_PRIORS = (2, 5, 15, 50), (2, 5, 15)
# Below 1, for when the inputs tell the annotators' mistakes as well as the classes.
_INPUT_WEIGHTS = (0.5, 1.0)
# Equal class sizes are ruled out if they predict the votes worse by this many standard errors.
# With fewer classes or fewer votes a sample than these, even very unequal ones are not ruled out.
_RULED_OUT, _CLASSES_TO_TELL, _VOTES_TO_TELL = 3, 5, 3
# Settings are compared on the first this many votes.
_JUDGED = 50_000
# An annotator who gave one and the same label this many times is a rule, which otherwise abstains.
_VOTES_OF_A_RULE = 10


@dataclass(frozen=True)
class Consensus:
    probabilities: Floats
    # In pseudo-votes, how firmly each annotator's accuracy was held to the crowd's.
    accuracy_prior: float
    # Whether it rests in part on the classes being equally large.
    equal_classes: bool
    # For each sample, the log-probability of its votes, each given all the others.
    fit: NDArray[np.float64]
    by_rules: bool = False


def consensus(votes: Votes, features: Floats | None = None) -> Consensus:
    if _are_rules(votes):
        return Consensus(_counted(votes), _ACCURACY_PRIORS[1], False, np.empty(0), by_rules=True)
    crowd = _Crowd(votes, None if features is None else LeaveOneOut(features))
    weights = _INPUT_WEIGHTS if features is not None else (0.0,)
    fits = {weight: crowd.fit(weight, equal_classes=False) for weight in weights}
    weight = max(fits, key=lambda each: fits[each].fit.sum())
    free = fits[weight]
    can_tell = votes.num_classes >= _CLASSES_TO_TELL and len(votes) >= _VOTES_TO_TELL * len(
        free.fit
    )
    if features is None or not can_tell:
        return free
    # Votes hardly tell a large class from one that annotators favour, and many sets are built with
    # equal classes. So where the votes allow those too, both readings count alike.
    equal = crowd.fit(weight, equal_classes=True)
    loss = free.fit - equal.fit
    if loss.sum() >= _RULED_OUT * loss.std() * np.sqrt(len(loss)):
        return free
    both = (free.probabilities + equal.probabilities) / 2
    return replace(free, probabilities=both, equal_classes=True)


def _are_rules(votes: Votes) -> bool:
    """A rule gives one label whatever the class, so its confusion matrix would say nothing."""
    counts = np.bincount(votes.annotators)
    pairs = np.unique(votes.annotators * votes.num_classes + votes.labels)
    is_a_rule = (np.bincount(pairs // votes.num_classes) == 1) & (counts >= _VOTES_OF_A_RULE)
    return bool(2 * counts[is_a_rule].sum() > len(votes))


def _counted(votes: Votes) -> Floats:
    """Each class's share of a sample's votes, after one more vote is spread over all classes."""
    shares, counts = votes.shares(), np.bincount(votes.samples)[:, None]
    return ((shares * counts + shares.mean(0)) / (counts + 1)).astype(np.float32)


def crowd_confusion(votes: Votes, probabilities: Floats) -> NDArray[np.float64]:
    """Counts [label, true class] for all annotators together, with a little added to each."""
    counts = np.zeros((votes.num_classes,) * 2)
    for true, column in enumerate(probabilities.T):
        counts[:, true] = np.bincount(votes.labels, column[votes.samples], votes.num_classes)
    return counts + 0.5 + np.eye(votes.num_classes)


@dataclass(frozen=True)
class _Records:
    """For each vote, what the present consensus says of its annotator's other votes."""

    labels: Integers
    # How many there are, and how many of them are right.
    count: Floats
    right: Floats
    # By true class: how many there are, and how many have this vote's label.
    seen: Floats
    alike: Floats
    pooled: Floats

    def likelihood(self, confusion_prior: int, accuracy_prior: int, part: slice) -> Floats:
        """For each true class, the probability that the annotator would give this label."""
        pooled, labels = self.pooled, self.labels[part]
        by_class, overall = pooled.diagonal() / pooled.sum(0), pooled.trace() / pooled.sum()
        mistakes = pooled - np.diag(pooled.diagonal())
        mistakes /= mistakes.sum(0)
        accuracy = (self.right[part] + accuracy_prior * overall) / (
            self.count[part] + accuracy_prior
        )
        # The crowd's confusion matrix, with the odds of a right label scaled to this annotator's.
        odds = (_odds(accuracy) / _odds(overall))[:, None] * _odds(by_class)
        usual = mistakes[labels]
        own = np.arange(len(labels)), labels
        usual[own] = odds[own]
        usual *= confusion_prior / (1 + odds)
        return (self.alike[part] + usual) / (self.seen[part] + confusion_prior)


class _Crowd:
    def __init__(self, votes: Votes, regression: LeaveOneOut | None) -> None:
        self._votes, self._regression = votes, regression
        cells = votes.annotators * votes.num_classes + votes.labels
        self._pairs = np.unique(cells, return_inverse=True)[1]
        self._by_pair, self._by_annotator = summing(self._pairs), summing(votes.annotators)
        self._by_sample = summing(votes.samples)

    def fit(self, weight: float, equal_classes: bool) -> Consensus:
        posterior = self._votes.shares()
        for number in range(_ROUNDS):
            prior = np.log(posterior.mean(0, keepdims=True) + 1e-9)
            if self._regression:
                prior = prior + weight * (self._regression.log_probabilities(posterior) - prior)
            records = self._records(posterior)
            if number % 3 == 0:
                settings = self._best_settings(records, prior, equal_classes)
            for again in (False, True):
                records = self._records(posterior) if again else records
                likelihood = records.likelihood(*settings, slice(None))
                scores = self._scores(likelihood, prior, equal_classes)
                posterior = np.exp(scores, order="C")
        return Consensus(posterior, settings[1], equal_classes, self._fit(scores, likelihood))

    def _best_settings(self, records: _Records, prior: Floats, equal: bool) -> tuple[int, int]:
        def fit(settings: tuple[int, int]) -> float:
            likelihood = records.likelihood(*settings, slice(_JUDGED))
            return self._fit(self._scores(likelihood, prior, equal), likelihood).sum()

        return max(product(_CONFUSION_PRIORS, _ACCURACY_PRIORS), key=fit)

    def _records(self, posterior: Floats) -> _Records:
        votes = self._votes
        true, annotators = posterior.take(votes.samples, 0), votes.annotators
        right = posterior[votes.samples, votes.labels]
        return _Records(
            labels=votes.labels,
            count=np.bincount(annotators).astype(np.float32)[annotators] - 1,
            right=np.maximum((self._by_annotator @ right)[annotators] - right, 0),
            seen=np.maximum((self._by_annotator @ true).take(annotators, 0) - true, 0),
            alike=np.maximum((self._by_pair @ true).take(self._pairs, 0) - true, 0),
            pooled=crowd_confusion(votes, posterior).astype(np.float32),
        )

    def _scores(self, likelihood: Floats, prior: Floats, equal_classes: bool) -> Floats:
        """The log-probabilities of the samples that the first `len(likelihood)` votes are on."""
        count = self._votes.samples[len(likelihood) - 1] + 1
        by_sample = self._by_sample
        if len(likelihood) < len(self._votes):
            by_sample = summing(self._votes.samples[: len(likelihood)])
        scores = log_softmax(prior[:count] + by_sample @ np.log(likelihood + 1e-20))
        if not equal_classes:
            return scores
        # Sinkhorn's scaling: a factor for each class, until all have the same expected size.
        probabilities, factors = np.exp(scores, dtype=float) + 1e-30, np.ones(scores.shape[1])
        for _ in range(_SCALINGS):
            factors = 1 / (1 / (probabilities @ factors) @ probabilities)
            factors /= factors.mean()
        return log_softmax(scores + np.log(factors).astype(np.float32))

    def _fit(self, scores: Floats, likelihood: Floats) -> NDArray[Any]:
        samples = self._votes.samples[: len(likelihood)]
        # The probability of a vote, given all else, is the harmonic mean of its likelihoods.
        ratios = np.exp(scores, order="C").take(samples, 0) / (likelihood + 1e-20)
        return np.bincount(samples, -np.log(ratios @ np.ones(scores.shape[1], np.float32)))


def _odds(probability: Any) -> Any:
    return probability / (1 - probability)
