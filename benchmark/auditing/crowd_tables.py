"""A crowd's consensus as tables: one row for each sample, and one for each annotator."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from scipy.special import entr

from ..data.crowds.consensus import Consensus, crowd_confusion
from ..data.crowds.votes import Votes


def consensus_table(
    votes: Votes, found: Consensus, classes: Sequence[str], annotators: int
) -> pd.DataFrame:
    """Only the first `annotators` are real ones, whose votes are counted."""
    probabilities = found.probabilities
    confusion = crowd_confusion(votes, probabilities)
    confusion /= confusion.sum(0)
    # The mutual information of the class and the vote of an average annotator.
    gain = entr(probabilities @ confusion.T).sum(1) - probabilities @ entr(confusion).sum(0)
    columns = {
        "label": np.array(classes, object)[probabilities.argmax(1)],
        "confidence": probabilities.max(1).astype(float).round(6),
        "votes": np.bincount(votes.samples, votes.annotators < annotators).astype(int),
        "vote_gain": (gain.clip(0) / np.log(2)).round(6),
    }
    return pd.DataFrame(columns)


def annotator_table(
    votes: Votes, found: Consensus, classes: Sequence[str], names: Sequence[str]
) -> pd.DataFrame:
    """The most accurate come first."""
    right = found.probabilities[votes.samples, votes.labels].astype(float)
    counts, hits, doubt = (
        np.bincount(votes.annotators, e) for e in (None, right, right * (1 - right))
    )
    prior, overall = found.accuracy_prior, (right.sum() + 1) / (len(right) + 2)
    accuracy = (hits + prior * overall) / (counts + prior)
    # A vote on a sample whose class is in doubt tells less than one on a sure sample.
    worth = prior + (counts - doubt / (accuracy * (1 - accuracy))).clip(0)
    low, high = stats.beta.interval(0.95, worth * accuracy, worth * (1 - accuracy))
    true, given, times = _commonest_confusions(votes, found.probabilities)
    named = np.array([*classes, ""], object)
    columns = {
        "accuracy": accuracy.round(4),
        "accuracy_low": low.round(4),
        "accuracy_high": high.round(4),
        "count": counts,
        "confuses": named[np.where(times > 0, true, -1)],
        "with": named[np.where(times > 0, given, -1)],
        "times": times,
    }
    table = pd.DataFrame(columns).iloc[: len(names)]
    table.insert(0, "annotator", [*names])
    return table.sort_values("accuracy", ascending=False, kind="stable", ignore_index=True)


def _commonest_confusions(
    votes: Votes, probabilities: NDArray[np.float32]
) -> list[NDArray[np.int64]]:
    """For each annotator: the consensus class, the other label that they gave it, and how often."""
    true = probabilities.argmax(1)[votes.samples]
    cells = pd.DataFrame({"annotator": votes.annotators, "true": true, "given": votes.labels})
    counts = cells[true != votes.labels].value_counts().reset_index(name="times")
    best = counts.drop_duplicates("annotator").set_index("annotator")
    best = best.reindex(range(votes.annotators.max() + 1), fill_value=0)
    return [best[each].to_numpy() for each in ("true", "given", "times")]
