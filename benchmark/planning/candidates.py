"""The methods that `train` tries by default, and on how many validation splits."""

import math
from dataclasses import dataclass, replace

from ..data.dataset import Dataset
from ..data.splits import split_sizes
from .job import Job

# Each list starts with CE, and a small budget omits its later methods.
# For tables and frozen features: those that rank best by noisy validation on the leaderboard.
FOR_VECTORS = ("ce", "gjs", "elr-plus", "gce")
# The leaderboard's real noise has no network that learns from pixels or tokens.
FOR_RAW_INPUTS = ("ce", "gce", "elr", "dat")
ALL_CANDIDATES = tuple(dict.fromkeys(FOR_VECTORS + FOR_RAW_INPUTS))
# In units of 10^12 floating-point operations: a few minutes on two cores.
BUDGET = 30
# Further splits are for want of validation samples.
_MOST_SPLITS, _ENOUGH_VALIDATION = 5, 5000
_SEEDS_APART = 2**32


@dataclass(frozen=True)
class Candidates:
    # For each method, a job for each split.
    jobs: dict[str, list[Job]]
    with_regression: bool
    beyond_the_budget: list[str]


def choose_candidates(
    jobs: list[Job], dataset: Dataset, budget: float, regression: float
) -> Candidates:
    """`jobs` has one for each of `ALL_CANDIDATES`, and `regression` is the cost of one."""
    has_vectors = len(dataset.input_shape) == 1 and not dataset.tokenised
    listed = FOR_VECTORS if has_vectors else FOR_RAW_INPUTS
    # A method whose settings the user changed is meant to be tried.
    changed = [job.spec.method for job in jobs if job.changed_settings]
    by_name = {job.spec.method: job for job in jobs}
    wanted = [by_name[each] for each in dict.fromkeys([listed[0], *changed, *listed])]
    return _within_budget(wanted, dataset, budget, regression if has_vectors else None)


def _within_budget(
    jobs: list[Job], dataset: Dataset, budget: float, regression: float | None
) -> Candidates:
    """`regression` is None where none can be fitted. The first job always runs."""
    first, *others = jobs
    chosen, cost = [first], first.cost
    with_regression = regression is not None and cost + regression <= budget * 1e12
    cost += (regression or 0) * with_regression
    for job in others:
        if cost + job.cost <= budget * 1e12:
            chosen.append(job)
            cost += job.cost
    spec = first.spec
    _, val = split_sizes(len(dataset.train_labels), None, spec.recipe.val_fraction, spec.trusted)
    wanted = min(_MOST_SPLITS, math.ceil(_ENOUGH_VALIDATION / val))
    seeds = [
        spec.seed + _SEEDS_APART * e for e in range(max(1, min(wanted, int(budget * 1e12 / cost))))
    ]
    splits = {
        e.spec.method: [replace(e, spec=replace(e.spec, seed=seed)) for seed in seeds]
        for e in chosen
    }
    omitted = [job.spec.method for job in others if job.spec.method not in splits]
    return Candidates(splits, with_regression, omitted)
