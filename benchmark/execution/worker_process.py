"""The worker processes of one machine, as their parent sees them."""

import math
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from ..utils.signals import blocked_signals
from .crashes import Cause, Crash, crash_of
from .fork_server import ENVIRONMENT, worker_context
from .worker import Field, Worker

# A time limit allows this much more for a worker's start, and for its last checkpoint.
_START_SECONDS, _GRACE_SECONDS = 300, 10


class JobProgress(NamedTuple):
    """The finished shares of the training and of the frozen features, and the steps so far."""

    trained: float = 0
    extracted: float = 0
    steps: float = 0


class WorkerProcess:
    """It starts with its first job. It has an executor of its own, so its death ends one run."""

    future: Future[Any]

    def __init__(self, worker: Worker, timeout: float | None) -> None:
        self.worker, self._timeout = worker, timeout
        self._executor: ProcessPoolExecutor | None = None
        self._timed_out = False
        np.save(worker.progress_file, np.zeros(len(Field)))
        self._shared = np.load(worker.progress_file, mmap_mode="r+")

    @property
    def progress(self) -> JobProgress:
        return JobProgress(*self._shared[[Field.TRAINED, Field.EXTRACTED, Field.STEPS]].tolist())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        """`future` is done when the call has ended."""
        if self._shared[Field.STOP]:
            self.kill()
        self._shared[:], self._timed_out = 0, False
        if self._executor is None:
            # loky replaces a worker that has grown by 300 MB, as a larger data set makes it do.
            # That happens between two runs, and loses nothing.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
            initialise = partial(self.worker.initialise, os.getpid())
            self._executor = ProcessPoolExecutor(1, initializer=initialise, **self._start_options())
        try:
            with blocked_signals(signal.SIGINT):
                self.future = self._executor.submit(function, *arguments)
        except BrokenProcessPool:  # It died while idle.
            self.kill()
            self.submit(function, *arguments)
            return
        if self._timeout:
            arguments = (self.future, self._executor, self._timeout)
            threading.Thread(target=self._limit_time, args=arguments, daemon=True).start()

    def _start_options(self) -> dict[str, Any]:
        return {"context": worker_context(), "env": ENVIRONMENT}

    def _limit_time(self, future: Future[Any], executor: Any, timeout: float) -> None:
        """Frozen features are computed once for all runs, so their time counts against none."""
        submitted = time.time()
        while not wait([future], min(1, timeout / 10)).done:
            started, loaded_at = self._shared[[Field.STARTED, Field.LOADED_AT]]
            since = loaded_at or (time.time() if started else submitted + _START_SECONDS)
            if time.time() > since + timeout:
                self._timed_out = True
                self.stop()
                if not wait([future], _GRACE_SECONDS).done:  # It is stuck outside Python.
                    executor.shutdown(wait=False, kill_workers=True)
                return

    def outcome(self) -> Any:
        """The call's result, or a Crash."""
        error = self.future.exception()
        outcome = self.future.result() if error is None else self._crash(error)
        if isinstance(outcome, Crash):
            self.kill()
        return outcome

    def _crash(self, error: BaseException) -> Crash:
        if self._timed_out:
            reason, cause = f"timed out after {self._timeout:g} s (--timeout)", Cause.ERROR
        elif not isinstance(error, BrokenProcessPool):
            return crash_of(error)
        elif self._shared[Field.STOP]:
            reason, cause = "the worker was told to stop", Cause.STOPPED
        else:
            code = str(error).partition("exit codes of the workers are ")[2].partition("\n")[0]
            reason, cause = f"the worker died {code}; if for memory, try fewer --jobs", Cause.DIED
        return Crash(reason, cause if self._shared[Field.STARTED] else Cause.NOT_STARTED)

    def stop(self) -> None:
        """Ask it to write its checkpoint and exit."""
        self._shared[Field.STOP] = 1

    def kill(self) -> None:
        """The next job starts a new process."""
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._executor = None

    def close(self) -> None:
        self.kill()
        self._shared = np.array(self._shared)  # Windows cannot delete a file that is mapped.


class PlainProcess(WorkerProcess):
    """A new interpreter with none of a worker's environment, as a user's own script would have."""

    def _start_options(self) -> dict[str, Any]:
        return {}


class WorkerGroup:
    """A process for each of `devices`. Runs on the CPU may take `cores` threads together."""

    def __init__(
        self,
        devices: list[str],
        cores: int,
        timeout: float | None = None,
        process_class: type[WorkerProcess] = WorkerProcess,
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="dat-bench-", ignore_cleanup_errors=True)
        self.scratch = Path(self._folder.name)
        workers = (Worker(n, torch.device(each), self.scratch) for n, each in enumerate(devices))
        self.processes = {e.number: process_class(e, timeout) for e in workers}
        self._cores = cores if "cpu" in devices else math.inf
        # The threads of each busy process, by its number.
        self.busy: dict[int, int] = {}

    def reserve(self, threads: int) -> WorkerProcess | None:
        """A free process, if there is room for so many threads."""
        free = [number for number in self.processes if number not in self.busy]
        if not free or (self.busy and sum(self.busy.values()) + threads > self._cores):
            return None
        self.busy[free[0]] = threads
        return self.processes[free[0]]

    def release(self, number: int) -> None:
        del self.busy[number]

    def remove(self, number: int) -> None:
        self.processes.pop(number).close()

    def close(self) -> None:
        for process in self.processes.values():
            process.close()
        self._folder.cleanup()


def call_in_worker[T](
    function: Callable[[], T], threads: int = 1, process_class: type[WorkerProcess] = WorkerProcess
) -> T:
    """Make one call in a new worker process."""
    with closing(WorkerGroup(["cpu"], threads, None, process_class)) as workers:
        [process] = workers.processes.values()
        process.submit(_with_threads, function, threads)
        return process.future.result()


def _with_threads[T](function: Callable[[], T], threads: int) -> T:
    torch.set_num_threads(threads)
    return function()
