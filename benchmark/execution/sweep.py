"""Run a plan's pending jobs and store their records, beside any other command in the folder."""

import logging
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from ..planning.job import Job
from ..planning.plan import Plan
from ..results.claims import Claim, PlannedRun, PlannedSweep, claimed_runs
from ..results.folder import ResultsFolder
from ..results.record import Record
from ..utils.errors import UsageError
from ..utils.signals import deferred_stop_signals
from .crashes import Crash, record_of
from .display import Display
from .local_pool import LocalPool
from .pool import Pool
from .worker import run_job

log = logging.getLogger(__name__)

# After rewriting the CSV files, the sweep leaves them for this many times as long as that took.
_EXPORT_SPACING = 100
# How long workers get to write their checkpoints. SLURM allows 30 s by default.
_GRACE_SECONDS = 20
_RECHECK_SECONDS = 1


def execute(plan: Plan, quiet: bool = False, command: str = "") -> list[Record]:
    """Return the record of each of the plan's jobs. `status` will say to repeat `command`."""
    folder, failures = plan.folder, {}
    runs = {e.spec.run_id: PlannedRun(description=e.description, cost=e.cost) for e in plan.grid}
    planned = PlannedSweep(command=command, runs=runs)
    folder.check_tables(plan.input_files, any(job.spec.is_trial for job in plan.grid))
    if plan.pending:
        folder.create()
        planned.save(folder.path)
    try:
        failures = _run_pending(plan, quiet) if plan.pending else {}
    finally:
        _export(folder)
    stored = {each: failures.get(each) or folder.get(each) for each in runs}
    finished = {each for each, record in stored.items() if record and record.status == "ok"}
    if len(finished) == len(runs):
        planned.delete(folder.path)
    # A command that was killed just after storing a run has left that run's claim behind.
    for claim in (Claim(folder.path, each) for each in finished & {*claimed_runs(folder.path)}):
        if claim.take():
            claim.release(ended=True)
    return [record for job in plan.jobs if (record := stored[job.spec.run_id])]


def _run_pending(plan: Plan, quiet: bool) -> dict[str, Record]:
    # A run in this process cannot be asked to stop, so Ctrl-C must interrupt it.
    deferral = nullcontext(list[int]()) if plan.resources.debug else deferred_stop_signals()
    with deferral as signals, _pool(plan) as pool, Display(plan.pending, quiet) as display:
        sweep = _Sweep(plan, pool, display)
        sweep.run(signals)
    return sweep.failures


def _pool(plan: Plan) -> Pool:
    if plan.resources.cluster is None:
        return LocalPool.for_plan(plan, plan.pending)
    from .dask_pool import DaskPool  # It imports Dask, an extra.

    return DaskPool(plan)


class _Sweep:
    def __init__(self, plan: Plan, pool: Pool, display: Display) -> None:
        self._plan, self._folder, self._pool, self._display = plan, plan.folder, pool, display
        self._claims: dict[str, Claim] = {}
        # The jobs that another command holds. We take them over if it ends without them.
        self._held_elsewhere: list[Job] = []
        # These are kept, since a lease is taken over only by a claim that has watched it.
        self._refused_claims: dict[str, Claim] = {}
        self._next_export = self._next_recheck = 0.0
        self._write_error: OSError | None = None
        self._rescue_folder: Path | None = None
        self.failures: dict[str, Record] = {}

    def run(self, signals: list[int]) -> None:
        pool = self._pool
        pool.waiting.extend(self._plan.pending)
        try:
            while (pool.has_work or self._held_elsewhere) and not (signals or self._write_error):
                if time.monotonic() >= self._next_recheck:
                    pool.waiting.extend(self._held_elsewhere)
                    self._held_elsewhere = []
                    self._next_recheck = time.monotonic() + _RECHECK_SECONDS
                for job, outcome in pool.poll(run_job, self._before_start):
                    self._store(job, outcome)
                self._report_progress()
        finally:
            self._stop()
        if self._write_error:
            rescued = f" A finished run is in {self._rescue_folder}: copy it to runs/."
            raise OSError(
                f"Cannot write to {self._folder.path}: {self._write_error.strerror}. Finished runs "
                f"are kept.{rescued * bool(self._rescue_folder)} Make room or allow writing, then "
                "repeat the command."
            )

    def _before_start(self, job: Job) -> Job | None:
        if self._write_error:
            return None
        try:
            claim = self._claims.get(job.spec.run_id) or self._claim(job)
        except OSError as error:
            self._write_error = error
            return None
        if claim is None:
            return None
        return job if job.debug else replace(job, checkpoint=claim.checkpoint.absolute())

    def _claim(self, job: Job) -> Claim | None:
        """Claim the run. None if another command is doing it, or has done it since the planning."""
        run_id = job.spec.run_id
        claim = self._refused_claims.pop(run_id, None) or Claim(self._folder.path, run_id)
        if not claim.take():
            self._refused_claims[run_id] = claim
            self._held_elsewhere.append(job)
            return None
        self._claims[run_id] = claim
        record = self._folder.get(run_id)
        is_new = self._folder.saved_since(run_id, self._plan.made_at)
        if record and (job.is_answered_by(record) or (record.reason and is_new)) and not job.debug:
            self._claims.pop(run_id).release(ended=record.is_final)
            self._display.ended(job, record, "by another command")
            return None
        claim.reserve_room(job.spec.recipe.epochs)
        return claim

    def _report_progress(self) -> None:
        running = self._pool.progress()
        # While one worker computes the frozen features, the others wait and have not stalled.
        extracted = sum(progress.extracted for _, progress in running)
        for job, progress in running:
            self._claims[job.spec.run_id].report(progress.trained, progress.steps or extracted)
        self._display.update(running)

    def _store(self, job: Job, outcome: Record | Crash) -> None:
        record = record_of(outcome, job, self._plan.data[job.spec.data_fingerprint].dataset)
        claim = self._claims.pop(record.run_id)
        claim.free_room()
        try:
            # The time spent in a debugger should not replace a stored run's.
            if not (job.debug and job.is_answered_by(self._folder.get(record.run_id))):
                self._folder.save(record)
        except OSError as error:
            self._write_error = error
            self._rescue(record)
        # A run that raised or was killed keeps its checkpoint, to go on from.
        claim.release(ended=record.is_final and not self._write_error)
        if record.status == "failed":
            self.failures[record.run_id] = record
        if (started := time.monotonic()) >= self._next_export:
            _export(self._folder)
            self._next_export = started + _EXPORT_SPACING * (time.monotonic() - started)
        self._display.ended(job, record)

    def _rescue(self, record: Record) -> None:
        """Keep a record that the results folder has no room for."""
        name, content = f"{record.run_id}.json", record.model_dump_json()
        try:
            folder = self._rescue_folder or Path(tempfile.mkdtemp(prefix="dat-bench-rescued-"))
            (folder / name).write_text(content, encoding="utf-8")
            self._rescue_folder = folder
        except OSError:
            print(f"Save the next line as runs/{name}:\n{content}", file=sys.stderr)

    def _stop(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            self._pool.stop()
            while self._pool.running and time.monotonic() < deadline:
                for job, outcome in self._pool.poll(run_job, self._before_start):
                    if isinstance(outcome, Record):
                        self._store(job, outcome)
        finally:
            for claim in self._claims.values():
                claim.release(ended=False)


def _export(folder: ResultsFolder) -> None:
    try:
        folder.export()
    except (OSError, UsageError) as error:
        # A spreadsheet may hold runs.csv open, and that must not end a sweep.
        log.warning(
            "The runs are stored, but the CSV files are out of date: %s. Any `run` in this folder "
            "writes them anew.",
            str(error).rstrip("."),
        )
