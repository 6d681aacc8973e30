"""Run the specs that have no result yet."""

import logging
import time
from pathlib import Path
from typing import Any

import pandas as pd

from dat_bench.runner.experiment import read_experiment
from dat_bench.runner.job import run_job
from dat_bench.runner.plan import Plan, make_plan
from dat_bench.runner.pool import Crash, Pool
from dat_bench.runner.progress import Display
from dat_bench.store.folder import ResultsFolder
from dat_bench.store.frames import runs_frame
from dat_bench.store.record import Record

log = logging.getLogger(__name__)
# Rewriting the CSV files takes at most about one part in this many of a sweep, whatever its size.
_EXPORT_REST = 100


def run(*, config: str | Path | None = None, quiet: bool = False, **options: Any) -> pd.DataFrame:
    """Run a grid, and return its rows of runs.csv, stored ones included.

    `options` are the flags of `dat-bench run`, with underscores. Bad input raises UsageError
    before any training. A run that fails is logged, and has the status `failed`.
    """
    runs = execute(make_plan(read_experiment(config, **options)), quiet)
    if failed := int((runs["status"] == "failed").sum()):
        log.warning("%d of %d runs failed; the column `reason` says why.", failed, len(runs))
    return runs


def execute(plan: Plan, quiet: bool = False) -> pd.DataFrame:
    plan.folder.create()
    try:
        failures = _run_pending(plan, quiet) if plan.pending else {}
    finally:
        _export(plan.folder)
    ids = (job.spec.run_id for job in plan.jobs)
    return runs_frame(filter(None, (failures.get(each) or plan.folder.get(each) for each in ids)))


def _run_pending(plan: Plan, quiet: bool) -> dict[str, Record]:
    failures = {}
    next_export = 0.0
    with Pool(plan.machine, plan.slots, plan.datasets) as pool, Display(plan.pending, quiet) as ui:
        for job, outcome in pool.map(run_job, plan.pending, lambda: ui.tick(pool.under_way())):
            record = job.failure(outcome.reason) if isinstance(outcome, Crash) else outcome
            plan.folder.save(record)
            if record.status == "failed":
                failures[record.run_id] = record
            if (started := time.monotonic()) >= next_export:
                _export(plan.folder)
                next_export = started + _EXPORT_REST * (time.monotonic() - started)
            ui.ended(job, record)
    return failures


def _export(folder: ResultsFolder) -> None:
    try:
        folder.export()
    except OSError as error:  # A spreadsheet may hold runs.csv open. That must not end a sweep.
        log.warning("The runs are stored, but the CSV files could not be updated: %s", error)
