"""`--noise votes:HOW`: the ways to make one label of a sample's votes."""

from functools import lru_cache, partial

import numpy as np

from ...utils.errors import UsageError
from ..dataset import Dataset, Integers
from ..noise import Noise
from ..ridge import kernel_features
from .consensus import consensus
from .dawid_skene import dawid_skene
from .votes import Votes

AGGREGATIONS = ("random", "majority", "dawid-skene", "consensus")


def _votes(dataset: Dataset) -> Votes:
    if dataset.votes is None:
        raise UsageError(
            f"Noise 'votes' needs votes, and {dataset.name} has none. Give --annotations."
        )
    return dataset.votes


def vote_noise(how: str, dataset: Dataset) -> Noise:
    """A fitted aggregation sees only the training split. Validation labels are the majority's."""
    _votes(dataset)
    draw = Votes.one_at_random if how == "random" else Votes.majority
    relabel = None if how in ("random", "majority") else partial(_relabelled, how)
    return Noise(f"votes:{how}", 0.0, lambda data, _, rng: draw(_votes(data), rng), relabel=relabel)


def _relabelled(how: str, dataset: Dataset, rows: Integers) -> Integers:
    return _fitted(how, dataset, rows.tobytes())


@lru_cache(maxsize=16)  # Every method of one seed asks for the same labels.
def _fitted(how: str, dataset: Dataset, packed_rows: bytes) -> Integers:
    rows = np.frombuffer(packed_rows, np.int64)
    votes = _votes(dataset).of(rows)
    if how == "dawid-skene":
        return dawid_skene(votes).argmax(1)
    features = None if dataset.tokenised else kernel_features(dataset.train_inputs, rows)
    return consensus(votes, features).probabilities.argmax(1)
