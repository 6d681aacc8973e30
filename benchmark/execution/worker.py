"""The inside of a worker process: it loads a job's data, and trains the run."""

import gc
import logging
import shutil
import signal
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch

from ..config.spec import Precision
from ..data.dataset import Dataset
from ..methods import METHODS
from ..networks.backbones import BACKBONES
from ..planning.code_hashes import code_fingerprint
from ..planning.job import Job
from ..planning.prepared_data import PreparedData
from ..results.checkpoints import DamagedCheckpoint
from ..results.record import Record
from ..training.checkpointer import Checkpointer
from ..training.scoring import Diverged
from ..training.snapshot import Unresumable
from ..training.train_run import Monitor, new_record, train_run
from ..utils.errors import one_line
from ..utils.signals import exit_with_parent
from .crashes import CannotStart, Crash, is_nondeterministic, is_out_of_memory
from .tensorboard import CurveWriter

log = logging.getLogger(__name__)

# What a worker can be asked to do. `run_job` is the usual work.
type Work[T] = Callable[[Job, Dataset, Worker], T]

_shutdown_hooks: list[Callable[[], None]] = []


class Field(IntEnum):
    """The places in a worker's progress array, which it shares with its parent."""

    STARTED = 0  # It has its job, and its device works.
    EXTRACTED = 1  # The share of the frozen features that it has computed.
    LOADED_AT = 2  # The time at which the job had its data.
    TRAINED = 3  # The share of the epochs that are done.
    STEPS = 4
    STOP = 5  # Set to make it write its checkpoint and exit.


@dataclass(frozen=True)
class Worker:
    number: int
    device: torch.device
    # A folder that it shares with its parent, for the data and the progress array.
    scratch: Path

    @property
    def progress_file(self) -> Path:
        return self.scratch / f"progress-{self.number}.npy"

    def initialise(self, parent: int) -> None:
        progress = _progress_array(self.progress_file)

        def shut_down(orphaned: bool) -> None:
            for hook in list(_shutdown_hooks):
                hook()
            if orphaned:
                shutil.rmtree(self.scratch, ignore_errors=True)

        signal.signal(signal.SIGTERM, lambda *_: progress.put(Field.STOP, 1))
        exit_with_parent(parent, lambda: bool(progress[Field.STOP]), shut_down)
        gc.freeze()  # Otherwise each full collection would walk all of torch's modules.
        # Adam's moments of idle weights decay into denormals, which a CPU handles slowly.
        torch.set_flush_denormal(True)

    def call[T](self, work: Work[T], job: Job, data_file: Path) -> T:
        if self.device.type == "cuda":
            open_gpu(self.device)
        self.report(1, Field.STARTED)
        # Either may come from the user's script, which this process has not run.
        METHODS[job.spec.method], BACKBONES[job.spec.recipe.network] = job.method, job.backbone
        dataset = _loaded(self, data_file, job.spec.precision)
        torch.set_num_threads(job.threads)
        self.report(time.time(), Field.LOADED_AT)
        try:
            return work(job, dataset, self)
        except RuntimeError as error:
            if not is_nondeterministic(error):
                raise
            operation = str(error).split(",")[0]
            log.warning("%s will not repeat exactly: %s.", job.spec.run_id, operation)
        torch.use_deterministic_algorithms(True, warn_only=True)
        return work(job, dataset, self)

    def report(self, value: float, field: Field = Field.TRAINED) -> None:
        _progress_array(self.progress_file)[field] = value


class _Reporter(Monitor):
    """Tells the parent and TensorBoard how a run goes, and keeps its record in case it fails."""

    def __init__(self, job: Job, worker: Worker) -> None:
        self._worker, self._epochs = worker, job.spec.recipe.epochs
        self.curves = CurveWriter(job.tensorboard)
        self.record: Record | None = None

    def watch_steps[T](self, losses: Iterator[T]) -> Iterator[T]:
        """Counting steps tells a run that has stalled from one with long epochs."""
        progress = memoryview(_progress_array(self._worker.progress_file))
        for loss in losses:
            progress[Field.STEPS] += 1
            yield loss

    def update(self, record: Record) -> None:
        self.record = record
        self.curves.write(record)
        self._worker.report(len(record.curves.get("loss", ())) / self._epochs)


def run_job(job: Job, dataset: Dataset, worker: Worker) -> Record | Crash:
    """An error comes back as a failed record, unless another try may mend it."""
    reporter = _Reporter(job, worker)
    try:
        if not has_planned_code(job):
            raise RuntimeError("the method's file was edited after this command started")
        return checkpointed(job, partial(_train, job, dataset, worker, reporter))
    except (Exception, SystemExit) as error:
        # That a trial diverges is a finding, and nothing to debug.
        if job.debug and not (isinstance(error, Diverged) and job.spec.is_trial):
            error.add_note(f"In the run {job.description}.")
            raise
        if is_out_of_memory(error) or is_nondeterministic(error):
            raise
        record = reporter.record or new_record(job.spec, dataset)
        if isinstance(error, Diverged):
            record.reason = f"diverged: {error}"
            return record
        record.reason, record.traceback = one_line(error)[:500], traceback.format_exc()
        # After one CUDA error, every later call in the process fails too.
        if isinstance(error, RuntimeError) or worker.device.type == "cuda":
            return Crash(record.reason, record=record)
        return record


def _train(
    job: Job, dataset: Dataset, worker: Worker, reporter: _Reporter, checkpointer: Checkpointer
) -> Record:
    with reporter.curves:
        return train_run(
            job.spec, dataset, job.noise, worker.device, job.diagnostics, checkpointer, reporter
        )


def checkpointed[T](job: Job, train: Callable[[Checkpointer], T]) -> T:
    """Train from the job's checkpoint, or from the start if that cannot be used."""

    def attempt() -> T:
        checkpointer = Checkpointer(job.checkpoint, job.checkpoint_seconds)
        _shutdown_hooks.append(checkpointer.write)
        try:
            with checkpointer:
                return train(checkpointer)
        finally:
            _shutdown_hooks.remove(checkpointer.write)

    try:
        return attempt()
    except (DamagedCheckpoint, Unresumable) as error:
        if not (job.checkpoint and job.checkpoint.is_file()):
            raise
        log.warning("%s starts again from its first epoch: %s.", job.spec.run_id, error)
        job.checkpoint.unlink()
        return attempt()


def has_planned_code(job: Job) -> bool:
    """A class from the user's script arrives by value. Any other is imported from its file."""
    method: type = job.method
    by_value = job.debug or method.__module__ == "__main__"
    return by_value or _imported_code(method) == job.spec.method_code


@cache
def _imported_code(method: type) -> str:
    """The hash of the method's code when this worker first imported it, perhaps after an edit."""
    return code_fingerprint(method)


def open_gpu(device: torch.device) -> None:
    try:
        torch.cuda.set_device(device)
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        raise CannotStart(one_line(error).partition(" Search for")[0][:200]) from None
    # With `warn_only`, attention would keep its kernels that do not repeat.
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.allow_tf32 = False  # TF32 would make fp32 less exact than on a CPU.


def unmap_files() -> None:
    """For a process that outlives the scratch folder, as the command's own does under --debug."""
    _progress_array.cache_clear()
    _loaded.cache_clear()


@cache
def _progress_array(file: Path) -> Any:
    return np.load(file, mmap_mode="r+")


@cache
def _loaded(worker: Worker, file: Path, precision: Precision) -> Dataset:
    """Workers map one file, and so share its memory."""
    prepared: PreparedData = joblib.load(file, mmap_mode="c")
    if prepared.extractor:  # One worker extracts the features, while the others wait for it.
        torch.set_num_threads(joblib.cpu_count())
    dataset = prepared.with_features(
        worker.device, precision, lambda share: worker.report(share, Field.EXTRACTED)
    )
    worker.report(0, Field.EXTRACTED)
    return dataset
