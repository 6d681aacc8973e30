"""The methods that `train` tries by default, and on how many validation splits."""

import math
from dataclasses import dataclass, replace

from ..data.dataset import Dataset
from ..data.splits import split_sizes
from .job import Job

# CE stopped by validation, a robust loss, a regulariser and DAT. A small budget omits the later.
SHORT_LIST = ("ce", "gce", "elr", "dat")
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


def within_budget(
    jobs: list[Job], dataset: Dataset, budget: float, regression: float | None
) -> Candidates:
    """`jobs` has one for each method, and `regression` is its cost. The first job always runs."""
    first, *others = sorted(jobs, key=lambda job: SHORT_LIST.index(job.spec.method))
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
    return Candidates(splits, with_regression, [e for e in SHORT_LIST if e not in splits])
