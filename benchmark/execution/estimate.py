"""A grid's time, estimated from a few steps of each kind of run."""

import heapq
import time
from collections.abc import Hashable
from functools import partial

from ..data.dataset import Dataset
from ..data.labelling import draw_labelling
from ..planning.job import Job
from ..planning.plan import Plan
from ..training.scoring import accuracy
from ..training.timing import seconds_per_batch, short_run
from ..training.train_run import set_up
from ..utils.errors import UsageError
from .local_pool import LocalPool
from .worker import Worker

_SCORED_SAMPLES = 256


def _kind(job: Job) -> Hashable:
    """Runs that differ only in noise, seed or a numeric setting take the same time."""
    spec = job.spec
    choices = tuple(each for each in spec.settings.values() if isinstance(each, str | bool))
    recipe = spec.recipe.model_copy(update={"lr": 1, "weight_decay": 0})
    data = (spec.data_fingerprint, spec.subset, spec.trusted)
    return (*data, recipe, spec.precision, spec.execution, spec.method, choices)


def _time_run(job: Job, dataset: Dataset, worker: Worker) -> float:
    spec = job.spec
    run_of = partial(short_run, spec, dataset, job.noise, worker.device)
    batch = seconds_per_batch(run_of, budget=0.5)
    whole = set_up(spec, dataset, draw_labelling(spec, dataset, job.noise), worker.device)
    scored = sum(map(len, (whole.scorer.test, whole.scorer.val, whole.scorer.mislabelled)))

    method = run_of(1).start().method
    # A method that takes no steps, as the logistic regression, does its work only once.
    epochs = spec.recipe.epochs if next(iter(method.steps(0)), None) else 1
    predictors, some = method.predictors(), whole.scorer.test[:_SCORED_SAMPLES]
    accuracy(predictors, some)  # The first call sets kernels up.
    started = time.perf_counter()
    accuracy(predictors, some)
    scoring = (time.perf_counter() - started) * scored / len(some)
    return epochs * whole.task.steps_per_epoch * batch + spec.recipe.epochs * scoring


def estimate_seconds(plan: Plan) -> float:
    """Wall time for the pending runs, without diagnostics."""
    if plan.resources.cluster:
        raise UsageError("--estimate times this machine: leave out --cluster.")
    kinds = {_kind(job): job for job in plan.pending}
    with LocalPool.for_plan(plan, plan.pending) as pool:
        seconds = dict(zip(kinds, pool.results(_time_run, [*kinds.values()]), strict=True))
    # Deal the runs out to the cores, or to the workers on GPUs, as the pool will.
    workers = len(plan.worker_devices(plan.pending))
    free_at = [0.0] * min(
        plan.machine.cores if plan.machine.on_cpu else workers,
        workers * max(job.threads for job in plan.pending),
    )
    for job in plan.pending:
        start = max(heapq.heappop(free_at) for _ in range(job.threads))
        for _ in range(job.threads):
            heapq.heappush(free_at, start + seconds[_kind(job)])
    return max(free_at)
