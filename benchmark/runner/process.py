"""One worker process, as its parent sees it."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import numpy as np
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from dat_bench.processes import interrupts_held
from dat_bench.runner.crashes import Crash, crash_of
from dat_bench.runner.worker import Cell, Worker

# A time limit allows this much more for a worker's start, and for its last checkpoint.
_START_SECONDS, _GRACE_SECONDS = 300, 10


class Advance(NamedTuple):
    """The finished shares of the training and of the features, and the steps so far."""

    trained: float = 0
    extracted: float = 0
    steps: float = 0


class Process:
    """It has an executor of its own, so its death takes only its own run with it."""

    def __init__(self, worker: Worker, environment: dict[str, str], timeout: float | None) -> None:
        self.worker, self._environment, self._timeout = worker, environment, timeout
        self._executor: ProcessPoolExecutor | None = None
        self._overdue = False
        np.save(worker.board_file, np.zeros(len(Cell)))
        self._board = np.load(worker.board_file, mmap_mode="r+")

    @property
    def advance(self) -> Advance:
        return Advance(*self._board[[Cell.TRAINED, Cell.EXTRACTED, Cell.STEPS]].tolist())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        if self._board[Cell.DISMISSED]:
            self.close()
        self._board[:], self._overdue = 0, False
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                1, initializer=self.worker.start, initargs=[os.getpid()], env=self._environment
            )
        try:
            with interrupts_held():
                future: Future[Any] = self._executor.submit(function, *arguments)
        except BrokenProcessPool:  # It died while idle.
            self.close()
            return self.submit(function, *arguments)
        if self._timeout:
            arguments = (future, self._executor, self._timeout)
            threading.Thread(target=self._limit_time, args=arguments, daemon=True).start()
        return future

    def _limit_time(self, future: "Future[Any]", executor: Any, timeout: float) -> None:
        """Features are computed once for all runs, so their time counts against none."""
        submitted = time.time()
        while not wait([future], min(1, timeout / 10)).done:
            started, began = self._board[[Cell.STARTED, Cell.BEGAN]]
            since = began or (time.time() if started else submitted + _START_SECONDS)
            if time.time() > since + timeout:
                self._overdue = True
                self.dismiss()
                if not wait([future], _GRACE_SECONDS).done:  # It is stuck outside Python.
                    executor.shutdown(wait=False, kill_workers=True)
                return

    def outcome(self, future: "Future[Any]") -> Any:
        """The function's result, or a Crash."""
        error = future.exception()
        outcome = future.result() if error is None else self._crash(error)
        if isinstance(outcome, Crash):
            self.close()
        return outcome

    def _crash(self, error: BaseException) -> Crash:
        started = self._board[Cell.STARTED]
        if self._overdue:
            reason = f"timed out after {self._timeout:g} s (--timeout)"
            return Crash(reason, "error" if started else "unstarted")
        if not isinstance(error, BrokenProcessPool):
            return crash_of(error)
        if self._board[Cell.DISMISSED]:
            return Crash("the worker was told to stop", "stopped" if started else "unstarted")
        code = str(error).partition("exit codes of the workers are ")[2].partition("\n")[0]
        reason = f"the worker died {code}; if for memory, try fewer --jobs"
        return Crash(reason, "died" if started else "unstarted")

    def dismiss(self) -> None:
        """It writes its checkpoint, and ends."""
        self._board[Cell.DISMISSED] = 1

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._executor = None

    def discard(self) -> None:
        """For good. Windows cannot delete a file that is still mapped."""
        self.close()
        self._board = np.array(self._board)
