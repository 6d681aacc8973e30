"""A grid's time, from a miniature of each kind of run."""

import heapq
import time
from collections.abc import Hashable

from dat_bench.data.dataset import Dataset
from dat_bench.errors import UsageError
from dat_bench.runner.crashes import Crash
from dat_bench.runner.job import Job
from dat_bench.runner.plan import Plan
from dat_bench.runner.worker import Worker
from dat_bench.training.run import set_up
from dat_bench.training.scoring import accuracy
from dat_bench.training.timing import miniature, seconds_per_batch

_SCORED_SAMPLES = 256


def _kind(job: Job) -> Hashable:
    """Runs that differ only in noise, seed or a number take the same time."""
    spec = job.spec
    choices = tuple(each for each in spec.settings.values() if isinstance(each, str | bool))
    recipe = spec.recipe.model_copy(update={"lr": 1, "weight_decay": 0})
    shape = (
        spec.data_fingerprint,
        spec.subset,
        spec.trusted,
        recipe,
        spec.precision,
        spec.execution,
    )
    return (*shape, spec.method, choices)


def _time_run(job: Job, dataset: Dataset, worker: Worker) -> float:
    spec = job.spec
    batch = seconds_per_batch(spec, job.method, dataset, worker.device, budget=0.5)
    whole = set_up(spec, job.method, dataset, worker.device)
    scored = sum(map(len, (whole.scorer.test, whole.scorer.val, whole.scorer.mislabelled)))

    small = set_up(miniature(spec, dataset, 1), job.method, dataset, worker.device).start()
    some = whole.scorer.test[:_SCORED_SAMPLES]
    accuracy(small.method.predictors(), some)  # The first call sets kernels up.
    started = time.perf_counter()
    accuracy(small.method.predictors(), some)
    scoring = (time.perf_counter() - started) * scored / len(some)
    return spec.recipe.epochs * (whole.task.steps_per_epoch * batch + scoring)


def estimate_seconds(plan: Plan) -> float:
    """Wall time for the pending runs, without diagnostics."""
    if plan.resources.cluster:
        raise UsageError("--estimate times this machine: leave out --cluster.")
    probes = {_kind(job): job for job in plan.pending}
    seconds = {}
    with plan.local_pool() as pool:
        for job, outcome in pool.map(_time_run, probes.values()):
            if isinstance(outcome, Crash):
                raise UsageError(f"Could not time {job.description}: {outcome.reason}")
            seconds[_kind(job)] = outcome
    # Deal the runs out to cores, or to the workers on cards, as the pool will.
    free_at = [0.0] * min(
        plan.machine.cores if plan.machine.on_cpu else len(plan.slots()),
        len(plan.slots()) * max(job.threads for job in plan.pending),
    )
    for job in plan.pending:
        start = max(heapq.heappop(free_at) for _ in range(job.threads))
        for _ in range(job.threads):
            heapq.heappush(free_at, start + seconds[_kind(job)])
    return max(free_at)
