"""Hands runs to workers and stores what comes back, beside any other command in the folder."""

import logging
import sys
import tempfile
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from dat_bench.errors import UsageError
from dat_bench.runner.crashes import Crash
from dat_bench.runner.job import Job, run_job
from dat_bench.runner.plan import Plan
from dat_bench.runner.pool import Pool
from dat_bench.runner.progress import Display
from dat_bench.store.activity import Claim
from dat_bench.store.folder import ResultsFolder
from dat_bench.store.record import Record

log = logging.getLogger(__name__)

# Rewriting the CSV files takes at most about one part in this many of a sweep, whatever its size.
_EXPORT_REST = 100
# How long workers get to write their checkpoints. SLURM allows 30 s by default.
_GRACE_SECONDS = 20
_RECHECK_SECONDS = 1


class Dispatcher:
    def __init__(self, plan: Plan, pool: Pool, display: Display) -> None:
        self._plan, self._folder, self._pool, self._display = plan, plan.folder, pool, display
        self._waiting = deque(plan.pending)
        # Held by another command. We take them over if it ends without them.
        self._elsewhere: list[Job] = []
        self._claims: dict[str, Claim] = {}
        # A lease is taken over only by the claim that has watched it.
        self._watched: dict[str, Claim] = {}
        self._next_export = self._next_recheck = 0.0
        self._trouble: OSError | None = None
        self._rescued: Path | None = None
        self.failures: dict[str, Record] = {}

    def run(self, stops: list[int]) -> None:
        try:
            while self._waiting or self._elsewhere or self._claims:
                if stops or self._trouble:
                    break
                self._seat_jobs()
                self._gather()
        finally:
            self._wind_down()
        if self._trouble:
            kept = f" A finished run is in {self._rescued}: copy it to runs/." * bool(self._rescued)
            raise OSError(
                f"Cannot write to {self._folder.path}: {self._trouble.strerror}. Finished runs are "
                f"kept.{kept} Make room or allow writing, then repeat the command."
            )

    def _wind_down(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            self._pool.dismiss()
            while self._pool.under_way() and time.monotonic() < deadline:
                for job, outcome in self._pool.collect():
                    if isinstance(outcome, Record):
                        self._store(job, outcome)
        finally:
            for claim in self._claims.values():
                claim.release(ended=False)

    def _seat_jobs(self) -> None:
        if time.monotonic() >= self._next_recheck:
            self._waiting += self._elsewhere
            self._elsewhere, self._next_recheck = [], time.monotonic() + _RECHECK_SECONDS
        while self._waiting and (seat := self._pool.seat_for(self._waiting[0])):
            job = self._waiting.popleft()
            try:
                claim = self._claims.get(job.spec.run_id) or self._claim(job)
            except OSError as error:
                self._trouble = error
                return
            if claim:
                every = self._plan.resources.checkpoint_every
                kept = replace(
                    job, checkpoint=claim.checkpoint.absolute(), checkpoint_seconds=every
                )
                self._pool.start(seat, run_job, job if job.debug else kept)

    def _claim(self, job: Job) -> Claim | None:
        run_id = job.spec.run_id
        claim = self._watched.pop(run_id, None) or Claim(self._folder.path, run_id)
        if not claim.take():
            self._watched[run_id] = claim
            self._elsewhere.append(job)
            return None
        self._claims[run_id] = claim
        record = self._folder.get(run_id)
        failed_meanwhile = self._folder.saved_since(run_id, self._plan.made_at)
        settled = record and (job.is_answered_by(record) or (record.reason and failed_meanwhile))
        if record and settled and not job.debug:
            self._claims.pop(run_id).release(ended=record.is_final)
            self._display.ended(job, record, "by another command")
            return None
        claim.reserve_room(job.spec.recipe.epochs)
        return claim

    def _gather(self) -> None:
        for job, outcome in self._pool.collect():
            if isinstance(outcome, Crash) and outcome.kind == "again":
                self._waiting.appendleft(job)
            else:
                self._store(job, job.record_of(outcome))
        under_way = self._pool.under_way()
        # While one worker computes the features, the others wait for it.
        extracted = sum(each.advance.extracted for each in under_way)
        for each in under_way:
            advance = each.advance
            pulse = advance.steps or extracted
            self._claims[each.job.spec.run_id].report(advance.trained, pulse)
        self._display.tick(under_way)

    def _store(self, job: Job, record: Record) -> None:
        claim = self._claims.pop(record.run_id)
        claim.free_room()
        try:
            # Time in a debugger should not replace a stored run's.
            if not (job.debug and job.is_answered_by(self._folder.get(record.run_id))):
                self._folder.save(record)
        except OSError as error:
            self._trouble = error
            self._rescue(record)
        # A run that raised or was killed may well go on from its checkpoint.
        claim.release(ended=record.is_final and not self._trouble)
        if record.status == "failed":
            self.failures[record.run_id] = record
        if (started := time.monotonic()) >= self._next_export:
            export(self._folder)
            self._next_export = started + _EXPORT_REST * (time.monotonic() - started)
        self._display.ended(job, record)

    def _rescue(self, record: Record) -> None:
        name, content = f"{record.run_id}.json", record.model_dump_json()
        try:
            self._rescued = self._rescued or Path(tempfile.mkdtemp(prefix="dat-bench-rescued-"))
            (self._rescued / name).write_text(content, encoding="utf-8")
        except OSError:
            print(f"Save the next line as runs/{name}:\n{content}", file=sys.stderr)


def export(folder: ResultsFolder) -> None:
    try:
        folder.export()
    except (
        OSError,
        UsageError,
    ) as error:  # A spreadsheet may hold runs.csv open. That must not end a sweep.
        log.warning(
            "The runs are stored, but the CSV files are out of date: %s. Any `run` in this folder "
            "writes them anew.",
            str(error).rstrip("."),
        )
