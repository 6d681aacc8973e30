"""Worker processes, each tied to a device, on joblib's process executor."""

import os
import signal
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
import torch
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from dat_bench.data.dataset import Dataset
from dat_bench.errors import one_line
from dat_bench.runner.devices import Machine
from dat_bench.runner.job import Job
from dat_bench.runner.worker import ENVIRONMENT, Worker, progress_board

T = TypeVar("T")
_TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Crash:
    reason: str


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process started meanwhile inherits the mask, so Ctrl-C cannot break into its imports."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Pool:
    """One executor a worker: a worker that dies takes only its own run with it."""

    def __init__(
        self,
        machine: Machine,
        slots: list[str],
        datasets: dict[str, Dataset],
        environment: dict[str, str] = ENVIRONMENT,
    ) -> None:
        self._environment = environment
        self._cores = machine.cores if machine.on_cpu else len(slots)
        self._datasets = datasets
        self._temporary = tempfile.TemporaryDirectory(prefix="dat-bench-")
        self._scratch = Path(self._temporary.name)
        np.save(self._scratch / "progress.npy", np.zeros(len(slots)))
        self._workers = [
            Worker(slot, torch.device(device), self._scratch) for slot, device in enumerate(slots)
        ]
        self._executors: dict[Worker, ProcessPoolExecutor] = {}
        self._busy: dict[Worker, Job] = {}

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)
        progress_board.cache_clear()
        self._temporary.cleanup()

    def under_way(self) -> list[tuple[Job, float]]:
        """The running jobs, with the finished share of each."""
        board = progress_board(self._scratch)
        return [(job, float(board[worker.slot])) for worker, job in self._busy.items()]

    def map(
        self,
        function: Callable[[Job, Dataset, Worker], T],
        jobs: Iterable[Job],
        tick: Callable[[], None] = lambda: None,
    ) -> Iterator[tuple[Job, T | Crash]]:
        """Start the jobs in order, and yield each as it ends. `tick` is called while waiting."""
        waiting = deque(jobs)
        running: dict[Future[T], Worker] = {}
        while waiting or running:
            for worker in self._workers:
                taken = sum(job.threads for job in self._busy.values())
                fits = waiting and taken + waiting[0].threads <= self._cores
                if fits and worker not in self._busy:
                    running[self._submit(worker, function, waiting.popleft())] = worker
            for future in wait(running, _TICK_SECONDS, FIRST_COMPLETED).done:
                worker = running.pop(future)
                yield self._busy.pop(worker), self._outcome(worker, future)
            tick()

    def _submit(
        self, worker: Worker, function: Callable[[Job, Dataset, Worker], T], job: Job
    ) -> "Future[T]":
        shared = self._scratch / f"{job.spec.data_fingerprint}.joblib"
        if not shared.exists():
            joblib.dump(self._datasets[job.spec.dataset], shared)
        if worker not in self._executors:
            self._executors[worker] = ProcessPoolExecutor(
                1, initializer=worker.start, initargs=[os.getpid()], env=self._environment
            )
        worker.report_progress(0)
        self._busy[worker] = job
        with _interrupts_held():
            return self._executors[worker].submit(worker.call, function, job, shared)

    def _outcome(self, worker: Worker, future: "Future[T]") -> T | Crash:
        error = future.exception()
        if error is None:
            return future.result()
        self._executors.pop(worker).shutdown(kill_workers=True)
        text = one_line(error)
        died = isinstance(error, BrokenProcessPool)
        return Crash(f"the worker died; if for memory, try fewer --jobs ({text})" if died else text)
