"""Which classes are noisy, and which are mistaken for which."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data.dataset import Integers
from .label_issues import LabelIssues

_MOST_PAIRS = 1000


def _expected_counts(issues: LabelIssues) -> NDArray[np.float64]:
    """[true class, given label]."""
    sizes = np.bincount(issues.suggestions, minlength=len(issues.transition))
    return sizes[:, None] * issues.transition


def _names(issues: LabelIssues, classes: Sequence[Any] | None) -> NDArray[Any]:
    return np.array(range(len(issues.transition)) if classes is None else classes, object)


def class_noise(
    issues: LabelIssues, labels: Integers, classes: Sequence[Any] | None = None
) -> pd.DataFrame:
    """The noisiest first. `noise_rate` is the share of a label's samples that do not deserve it."""
    counts = _expected_counts(issues)
    size, labelled = len(counts), counts.sum(0)
    wrong = (labelled - counts.diagonal()) / np.where(labelled > 0, labelled, np.nan)
    columns = {
        "class": _names(issues, classes),
        "samples": np.bincount(labels, minlength=size),
        "noise_rate": wrong.round(4),
        "labelled_otherwise": (1 - issues.transition.diagonal()).round(4),
        "flagged": np.bincount(labels, issues.flagged, size).astype(int),
    }
    return pd.DataFrame(columns).sort_values(
        "noise_rate", ascending=False, kind="stable", ignore_index=True
    )


def confused_pairs(issues: LabelIssues, classes: Sequence[Any] | None = None) -> pd.DataFrame:
    """The commonest first: about how many `samples` of a class got a label, and their `share`."""
    counts, names = _expected_counts(issues), _names(issues, classes)
    np.fill_diagonal(counts, 0)
    true, given = np.nonzero(counts)
    order = np.argsort(-counts[true, given], kind="stable")[:_MOST_PAIRS]
    true, given = true[order], given[order]
    columns = {
        "true_class": names[true],
        "label": names[given],
        "samples": counts[true, given].round().astype(int),
        "share": issues.transition[true, given].round(4),
    }
    return pd.DataFrame(columns)
