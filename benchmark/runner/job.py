"""One run as a worker receives it, and the record that comes back."""

import time
import traceback
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from dat_bench.data.dataset import Dataset
from dat_bench.errors import one_line
from dat_bench.methods import Method
from dat_bench.runner.fingerprint import code_fingerprint
from dat_bench.runner.worker import Worker
from dat_bench.store.record import Record
from dat_bench.training.backbones import Backbone
from dat_bench.training.diagnostics import DIAGNOSTICS
from dat_bench.training.run import set_up
from dat_bench.training.scoring import Diverged
from dat_bench.training.spec import RunSpec


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    method: type[Method]
    backbone: Backbone
    changed_settings: dict[str, Any]
    changed_recipe: dict[str, Any]
    privileges: list[str]
    # Measured after training, so they are no part of the spec.
    diagnostics: frozenset[str]
    threads: int
    # Relative to other jobs.
    cost: float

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
        )


@cache
def _loaded_code(method: type) -> str:
    """Read when a worker first imports the method, which may be long after the planning."""
    return code_fingerprint(method)


def run_job(job: Job, dataset: Dataset, worker: Worker) -> Record:
    """Whatever goes wrong comes back as a failed record."""
    record = job.failure()
    record.environment = worker.environment() | {
        each: version(each) for each in job.method.requires
    }
    method_type: type = job.method
    started = time.perf_counter()
    try:
        # A class from the user's script arrives by value; any other is imported anew.
        imported = method_type.__module__ != "__main__"
        if imported and _loaded_code(method_type) != job.spec.method_code:
            raise RuntimeError("the method's file was edited after this command started")
        run = set_up(job.spec, job.method, dataset, worker.device)
        record.data = run.facts
        for epoch, scores in enumerate(run.start().epochs(), 1):
            for name, value in scores.items():
                record.curves.setdefault(name, []).append(value)
            record.seconds = round(time.perf_counter() - started, 3)
            worker.report_progress(epoch / job.spec.recipe.epochs)
        record.detection = run.detection() if dataset.knows_truth else {}
        record.diagnostics = {name: DIAGNOSTICS[name](run) for name in sorted(job.diagnostics)}
        record.status = "ok"
    except Diverged as error:
        record.reason = f"diverged: {error}"
    except (Exception, SystemExit) as error:
        record.reason = one_line(error)[:500]
        record.traceback = traceback.format_exc()
    return record
