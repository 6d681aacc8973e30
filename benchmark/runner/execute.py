"""Run the specs that have no result yet."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from dat_bench.processes import stops_deferred
from dat_bench.runner.dispatch import Dispatcher, export
from dat_bench.runner.experiment import read_experiment
from dat_bench.runner.plan import Plan, make_plan
from dat_bench.runner.pool import Pool
from dat_bench.runner.progress import Display
from dat_bench.store.activity import Claim, PlannedRun, Sweep, claimed_runs
from dat_bench.store.frames import runs_frame
from dat_bench.store.record import Record

log = logging.getLogger(__name__)


def run(*, config: str | Path | None = None, quiet: bool = False, **options: Any) -> pd.DataFrame:
    """Run a grid, and return its rows of runs.csv, stored ones included.

    `options` are the flags of `dat-bench run`, with underscores. Bad input raises UsageError
    before any training. A run that fails is logged, and has the status `failed`.
    """
    runs = execute(make_plan(read_experiment(config, **options), quiet=quiet), quiet)
    if failed := int((runs["status"] == "failed").sum()):
        log.warning("%d of %d runs failed; the column `reason` says why.", failed, len(runs))
    return runs


def execute(plan: Plan, quiet: bool = False, command: str = "") -> pd.DataFrame:
    """`command` is what `status` will say repeats it."""
    folder = plan.folder
    planned = {
        job.spec.run_id: PlannedRun(description=job.description, cost=job.cost) for job in plan.grid
    }
    sweep, failures = Sweep(command=command, runs=planned), {}
    folder.check_tables(plan.input_files, any(job.spec.is_trial for job in plan.grid))
    if plan.pending:
        folder.create()
        sweep.announce(folder.path)
    try:
        failures = _run_pending(plan, quiet) if plan.pending else {}
    finally:
        export(folder)
    stored = {each: failures.get(each) or folder.get(each) for each in planned}
    finished = {each for each, record in stored.items() if record and record.status == "ok"}
    if len(finished) == len(planned):
        sweep.withdraw(folder.path)
    # A command that was killed between storing a run and tidying up leaves these.
    for claim in (Claim(folder.path, each) for each in finished & {*claimed_runs(folder.path)}):
        if claim.take():
            claim.release(ended=True)
    return runs_frame(filter(None, (stored[job.spec.run_id] for job in plan.jobs)))


def _run_pending(plan: Plan, quiet: bool) -> dict[str, Record]:
    # A run in this process cannot be asked to stop, so Ctrl-C must interrupt it.
    deferral = nullcontext(list[int]()) if plan.resources.debug else stops_deferred()
    with deferral as stops, _pool(plan) as pool, Display(plan.pending, quiet) as display:
        dispatcher = Dispatcher(plan, pool, display)
        dispatcher.run(stops)
    return dispatcher.failures


def _pool(plan: Plan) -> Pool:
    if plan.resources.cluster is None:
        return plan.local_pool()
    from dat_bench.cluster.pool import ClusterPool  # It imports Dask, an extra.

    return ClusterPool(plan.resources, plan.pending)
