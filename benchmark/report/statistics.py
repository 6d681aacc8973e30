"""Intervals, paired tests and ranks. Scores are arrays of seeds by methods, NaN for gaps."""

import gc
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.stats.multitest import multipletests

LEVEL = 0.05
Floats = NDArray[np.float64]


def margin(sd: Any, n: Any) -> Floats:
    """Half the width of Student's interval for a mean. NaN for one seed."""
    return stats.t.ppf(1 - LEVEL / 2, np.asarray(n) - 1) * sd / np.sqrt(np.maximum(n, 1))


@dataclass(frozen=True)
class Differences:
    """Row minus column, over the seeds that both methods have."""

    mean: Floats
    margin: Floats
    n: NDArray[np.int64]
    # Of the two-sided paired t-test, uncorrected. NaN with fewer than two seeds.
    p: Floats


def differences(scores: Floats, step: float = 0) -> Differences:
    """`step` is one test sample's worth of accuracy.

    Scores move in such steps, so a few seeds may give the very same difference by luck. The
    spread is therefore taken as at least that of rounding two scores to a step.
    """
    gaps = np.ma.masked_invalid(scores[:, :, None] - scores[:, None, :])
    n, mean = gaps.count(0), gaps.mean(0).filled(np.nan)
    sd = np.maximum(gaps.std(0, ddof=1).filled(np.nan), max(step / np.sqrt(6), 1e-9))
    p = 2 * stats.t.sf(np.abs(mean) / sd * np.sqrt(n), n - 1)
    return Differences(mean, margin(sd, n), n, p)


def holm(p: Floats) -> Floats:
    """Corrected for the tests that could be made."""
    corrected, made = np.full(len(p), np.nan), np.isfinite(p)
    if made.any():
        # statsmodels collects garbage at each call, which would walk every loaded record.
        gc.freeze()
        corrected[made] = multipletests(p[made], method="holm")[1]
        gc.unfreeze()
    return corrected


def against(found: Differences, baseline: int) -> Floats:
    """Each method's corrected p for differing from the baseline."""
    p = found.p[:, baseline].copy()
    p[baseline] = np.nan
    return holm(p)


def leaders(scores: Floats, found: Differences) -> NDArray[np.bool_]:
    """The best, and those that were tested against it and could not be told from it.

    The best is picked after seeing the scores, so the correction is over all pairs. Over only the
    pairs with the best, equal methods would be told apart too often.
    """
    upper = np.triu_indices(scores.shape[1], 1)
    corrected = np.full(found.p.shape, np.nan)
    corrected[upper] = corrected.T[upper] = holm(found.p[upper])
    # A single seed shows nothing, so it can neither lead nor be ruled out.
    means = np.ma.masked_invalid(scores).mean(0).filled(-np.inf)
    best = int(np.where(np.isfinite(scores).sum(0) > 1, means, -np.inf).argmax())
    kept = corrected[best] > LEVEL
    kept[best] = np.isfinite(corrected[best]).any()
    return kept


@dataclass(frozen=True)
class Ranks:
    mean: Floats
    # Friedman's test that all methods are alike.
    p: float
    # Nemenyi's: mean ranks further apart than this differ.
    critical: float


@cache
def _range_quantile(methods: int) -> float:
    return float(stats.studentized_range.ppf(1 - LEVEL, methods, np.inf))


def mean_ranks(scores: Floats) -> Ranks:
    """`scores` is settings by methods, with no gaps and three methods or more. 1 is best."""
    settings, methods = scores.shape
    ranks = stats.rankdata(-scores.round(6), axis=1)
    p = stats.friedmanchisquare(*ranks.T).pvalue if np.ptp(ranks) else 1.0
    critical = _range_quantile(methods) * np.sqrt(methods * (methods + 1) / (12 * settings))
    return Ranks(ranks.mean(0), float(p), float(critical))
