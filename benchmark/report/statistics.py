"""Intervals, paired tests and ranks. Scores are arrays of seeds by methods, NaN for gaps."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy  # It imports `stats` and `optimize`, which are slow, at their first use.
from numpy.typing import NDArray
from scipy import special

LEVEL = 0.05
Floats = NDArray[np.float64]


def margin(sd: Any, n: Any) -> Floats:
    """Half the width of Student's interval for a mean. NaN for one seed."""
    return special.stdtrit(np.asarray(n) - 1, 1 - LEVEL / 2) * sd / np.sqrt(np.maximum(n, 1))


@dataclass(frozen=True)
class Differences:
    """Row minus column, over the seeds that both methods have."""

    mean: Floats
    sd: Floats
    margin: Floats
    n: NDArray[np.int64]
    # Of the two-sided paired t-test, uncorrected. NaN with fewer than two seeds.
    p: Floats


def differences(scores: Floats, step: float = 0) -> Differences:
    """`step` is one test sample's worth of accuracy.

    Scores move in such steps, so a few seeds may give the very same difference by luck. The
    spread is therefore taken as at least that of rounding two scores to a step.
    """
    gaps = scores[:, :, None] - scores[:, None, :]
    n = np.isfinite(gaps).sum(0)
    mean = np.nansum(gaps, 0) / np.where(n > 0, n, np.nan)
    variance = np.nansum((gaps - mean) ** 2, 0) / np.where(n > 1, n - 1, np.nan)
    sd = np.maximum(np.sqrt(variance), max(step / np.sqrt(6), 1e-9))
    p = 2 * special.stdtr(n - 1, -np.abs(mean) / sd * np.sqrt(n))
    return Differences(mean, sd, margin(sd, n), n, p)


def holm(p: Floats) -> Floats:
    """Corrected for the tests that could be made."""
    corrected, tests = np.full(len(p), np.nan), np.isfinite(p).sum()
    order = p.argsort()[:tests]
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(tests, 0, -1)).clip(max=1)
    return corrected


def against(found: Differences, baseline: int) -> Floats:
    """Each method's corrected p for differing from the baseline."""
    p = found.p[:, baseline].copy()
    p[baseline] = np.nan
    return holm(p)


def beaten(found: Differences) -> NDArray[np.bool_]:
    """[i, j] is whether method j is significantly better than i, by Hsu's comparison with the best.

    Hsu pools one variance for all pairs. Methods differ in theirs, so here each pair's is only
    drawn towards the pooled one, as far as they are alike (Smyth's moderated t).
    """
    tested = (found.n > 1) & ~np.eye(len(found.n), dtype=bool)
    if not tested.any():
        return tested
    methods, free, variances = int(tested.any(0).sum()), found.n[tested] - 1, found.sd[tested] ** 2
    # Less than Hsu's, since a few methods cannot show that their variances are alike.
    pooled = max(0, methods - 3) * free.mean() / 2
    borrowed, usual = _variance_prior(variances, free, pooled)
    error = np.sqrt((borrowed * usual + free * variances) / (borrowed + free) / (free + 1))
    if borrowed == pooled > 0:
        critical = np.array([dunnett_quantile(methods - 1, int(e)) for e in borrowed + free])
    else:  # Dunnett's limit holds only for equal variances, and Bonferroni's for any.
        critical = special.stdtrit(borrowed + free, 1 - LEVEL / (methods - 1))
    result = np.zeros_like(tested)
    result[tested] = -found.mean[tested] > critical * error
    return result


def _variance_prior(variances: Floats, free: Any, most: float) -> tuple[float, float]:
    """The degrees of freedom and the scale of the distribution that the variances seem to have."""
    logs = np.log(variances) - special.digamma(free / 2) + np.log(free / 2)
    excess = logs.var() - special.polygamma(1, free / 2).mean()
    if excess <= special.polygamma(1, max(most, 1e-9) / 2):
        return most, float(np.average(variances, weights=free))
    half = scipy.optimize.brentq(lambda each: special.polygamma(1, each) - excess, 1e-3, most / 2)
    return 2 * half, float(np.exp(logs.mean() + special.digamma(half) - np.log(half)))


@cache
def dunnett_quantile(others: int, free: int) -> float:
    """What the largest of this many t statistics against one method passes at the level."""
    own, weights = np.polynomial.hermite_e.hermegauss(64)
    # Midpoints that crowd towards small deviations, which make up the tail.
    steps = (np.arange(200) + 0.5) / 200
    scales = np.sqrt(special.chdtri(free, 1 - steps**2) / free)[:, None]

    def passed(limit: float) -> float:
        below = special.ndtr(own + np.sqrt(2) * limit * scales) ** others @ weights / weights.sum()
        return float(np.mean(2 * steps * (1 - below))) - LEVEL

    return float(scipy.optimize.brentq(passed, 0, 1000))


@dataclass(frozen=True)
class Ranks:
    mean: Floats
    # Friedman's test that all methods are alike.
    p: float
    # Nemenyi's: mean ranks further apart than this differ.
    critical: float


@cache
def range_quantile(methods: int) -> float:
    """Of the range of this many standard normals. SciPy's own takes a tenth of a second."""
    lowest = np.linspace(-8, 8, 801)

    def passed(limit: float) -> float:
        within = (special.ndtr(lowest + limit) - special.ndtr(lowest)) ** (methods - 1)
        return 1 - methods * float(scipy.stats.norm.pdf(lowest) @ within) * 0.02 - LEVEL

    return float(scipy.optimize.brentq(passed, 0, 20))


def mean_ranks(scores: Floats) -> Ranks:
    """`scores` is settings by methods, with no gaps and three methods or more. 1 is best."""
    settings, methods = scores.shape
    ranks = scipy.stats.rankdata(-scores.round(6), axis=1)
    p = scipy.stats.friedmanchisquare(*ranks.T).pvalue if np.ptp(ranks) else 1.0
    critical = range_quantile(methods) * np.sqrt(methods * (methods + 1) / (12 * settings))
    return Ranks(ranks.mean(0), float(p), float(critical))
