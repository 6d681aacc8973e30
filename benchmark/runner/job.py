"""One run as a worker receives it, and the record that comes back."""

import logging
import traceback
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dat_bench.data.dataset import Dataset
from dat_bench.errors import one_line
from dat_bench.methods import Method
from dat_bench.runner.crashes import Crash, is_nondeterministic, is_out_of_memory
from dat_bench.runner.fingerprint import code_fingerprint
from dat_bench.runner.keeper import Keeper
from dat_bench.runner.tensorboard import curve_writer
from dat_bench.runner.worker import Worker
from dat_bench.store.checkpoints import DamagedCheckpoint
from dat_bench.store.record import Record
from dat_bench.store.rows import as_words
from dat_bench.training.backbones import Backbone
from dat_bench.training.diagnostics import DIAGNOSTICS
from dat_bench.training.run import set_up
from dat_bench.training.scoring import Diverged
from dat_bench.training.snapshot import Unresumable
from dat_bench.training.spec import RunSpec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    method: type[Method]
    backbone: Backbone
    changed_settings: dict[str, Any]
    changed_recipe: dict[str, Any]
    privileges: list[str]
    # Relative to other jobs.
    cost: float
    source: dict[str, Any] = field(default_factory=dict)
    noisy_test: bool = False
    # Measured after training, so they are no part of the spec.
    diagnostics: frozenset[str] = frozenset()
    # These follow from where it runs.
    threads: int = 1
    checkpoint: Path | None = None
    checkpoint_seconds: float = 300
    debug: bool = False
    tensorboard: Path | None = None

    @property
    def description(self) -> str:
        spec, tuning = self.spec, ""
        if spec.tuning:
            tuning = f"trial {spec.tuning.trial}" if spec.tuning.role == "trial" else "tuned"
        words = (
            spec.dataset,
            str(spec.noise),
            spec.method,
            as_words(self.changed_settings),
            tuning,
        )
        return f"{' '.join(filter(None, words))} seed {spec.seed}"

    def is_answered_by(self, record: Record | None) -> bool:
        return bool(record and record.status == "ok" and self.diagnostics <= {*record.diagnostics})

    def failure(self, reason: str = "") -> Record:
        return Record(
            run_id=self.spec.run_id,
            status="failed",
            reason=reason,
            spec=self.spec.as_dict(),  # type: ignore[arg-type]
            changed_settings=self.changed_settings,
            changed_recipe=self.changed_recipe,
            privileges=self.privileges,
            paper_uses=list(self.method.paper_uses),
            source=self.source,
            noisy_test=self.noisy_test,
        )

    def record_of(self, outcome: Record | Crash) -> Record:
        if isinstance(outcome, Record):
            return outcome
        return outcome.record or self.failure(outcome.reason)

    def has_its_code(self) -> bool:
        """A class from the user's script arrives by value. Any other is imported anew."""
        method: type = self.method
        return (
            self.debug
            or method.__module__ == "__main__"
            or _loaded_code(method) == self.spec.method_code
        )


@cache
def _loaded_code(method: type) -> str:
    """Read when a worker first imports the method, which may be long after the planning."""
    return code_fingerprint(method)


def run_job(job: Job, dataset: Dataset, worker: Worker) -> Record | Crash:
    """What goes wrong comes back as a failed record, unless another try may mend it."""
    record = job.failure()
    record.environment = worker.environment() | {
        each: version(each) for each in job.method.requires
    }
    try:
        if not job.has_its_code():
            raise RuntimeError("the method's file was edited after this command started")
        try:
            _train(job, dataset, worker, record)
        except (DamagedCheckpoint, Unresumable) as error:
            if not (job.checkpoint and job.checkpoint.is_file()):
                raise
            log.warning("%s starts again from its first epoch: %s.", record.run_id, error)
            job.checkpoint.unlink()
            record.environment.pop("resumed", None)
            _train(job, dataset, worker, record)
        record.status = "ok"
    except (Exception, SystemExit) as error:
        # That a trial diverges is a finding, and nothing to debug.
        if job.debug and not (isinstance(error, Diverged) and job.spec.is_trial):
            error.add_note(f"In the run {job.description}.")
            raise
        if isinstance(error, Diverged):
            record.reason = f"diverged: {error}"
            return record
        if is_out_of_memory(error) or is_nondeterministic(error):
            raise
        record.reason = one_line(error)[:500]
        record.traceback = traceback.format_exc()
        # After one CUDA error, every later call in the process fails too.
        if isinstance(error, RuntimeError) or worker.device.type == "cuda":
            return Crash(record.reason, record=record)
    return record


def _train(job: Job, dataset: Dataset, worker: Worker, record: Record) -> None:
    with (
        Keeper(job.checkpoint, job.checkpoint_seconds, record) as keeper,
        curve_writer(job.tensorboard, record) as write_curves,
    ):
        run = set_up(job.spec, job.method, dataset, worker.device, journal=keeper.journal)
        record.data = run.facts
        execute = run.task.executor
        run.task.executor = lambda steps: worker.count_steps(execute(steps))
        for scores in run.start().epochs():
            record.add_epoch(scores)
            write_curves()
            worker.report_progress(len(record.curves["loss"]) / job.spec.recipe.epochs)
        record.seconds = keeper.seconds
        record.ensemble = run.is_ensemble()
        record.detection = run.detection() if dataset.knows_truth else {}
        record.diagnostics = {name: DIAGNOSTICS[name](run) for name in sorted(job.diagnostics)}
