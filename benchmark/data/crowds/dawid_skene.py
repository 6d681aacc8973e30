"""Dawid and Skene's EM of true classes and one confusion matrix for each annotator."""

import numpy as np

from ..ridge import Floats, log_softmax
from .votes import Votes, summing

_MOST_ROUNDS, _TOLERANCE = 100, 1e-5
# Keeps the logarithm finite. The method has no prior.
_TINY = 1e-10


def dawid_skene(votes: Votes) -> Floats:
    """Each sample's class probabilities."""
    # Only the pairs of annotator and label that occur, which are few where classes are many.
    pairs = np.unique(votes.annotators * votes.num_classes + votes.labels, return_inverse=True)
    owners = pairs[0] // votes.num_classes
    cast = (summing(pairs[1]) @ summing(votes.samples).T).tocsr()
    by_annotator, posterior = summing(owners), votes.shares()
    for _ in range(_MOST_ROUNDS):
        counts = np.maximum(cast @ posterior, _TINY)
        confusion = np.log(counts / (by_annotator @ counts)[owners])
        prior = np.log(np.maximum(posterior.mean(0), _TINY))
        before, posterior = posterior, np.exp(log_softmax(prior + cast.T @ confusion))
        if np.abs(posterior - before).mean() < _TOLERANCE:
            break
    return posterior
