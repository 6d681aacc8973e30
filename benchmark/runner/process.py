"""One worker process, as its parent sees it."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from dat_bench.errors import UsageError, one_line
from dat_bench.processes import interrupts_held
from dat_bench.runner.worker import DISMISSED, EXTRACTED, TRAINED, Worker


class Untrusted(Exception):
    """A worker's code or data is not the command's."""


@dataclass(frozen=True)
class Crash:
    """Work that ended with no result. `again` is a crash that was no fault of the job's."""

    reason: str
    kind: Literal["error", "input", "died", "memory", "untrusted", "again"] = "error"


def is_out_of_memory(error: BaseException) -> bool:
    """cuBLAS, cuDNN and the allocator each have their own words for it."""
    text = one_line(error).lower()
    return any(each in text for each in ("outofmemory", "out of memory", "alloc_failed"))


class Process:
    """It has an executor of its own, so its death takes only its own run with it."""

    def __init__(self, worker: Worker, environment: dict[str, str]) -> None:
        self.worker, self._environment = worker, environment
        self._executor: ProcessPoolExecutor | None = None
        np.save(worker.board_file, np.zeros(3))
        self._board = np.load(worker.board_file, mmap_mode="r+")

    @property
    def shares(self) -> tuple[float, float]:
        """Of the training, and of the extraction of features."""
        return float(self._board[TRAINED]), float(self._board[EXTRACTED])

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        if self._board[DISMISSED]:
            self.close()
        self._board[:] = 0
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                1, initializer=self.worker.start, initargs=[os.getpid()], env=self._environment
            )
        try:
            with interrupts_held():
                return self._executor.submit(function, *arguments)
        except BrokenProcessPool:  # It died while idle.
            self.close()
            return self.submit(function, *arguments)

    def outcome(self, future: "Future[Any]") -> Any:
        """The function's result, or a Crash."""
        if (error := future.exception()) is None:
            return future.result()
        self.close()
        if isinstance(error, BrokenProcessPool):
            # Someone sent it SIGTERM, or we told it to stop.
            if self._board[DISMISSED]:
                return Crash("the worker was told to stop", "again")
            code = str(error).partition("exit codes of the workers are ")[2].partition("\n")[0]
            return Crash(f"the worker died {code}; if for memory, try fewer --jobs", "died")
        if isinstance(error, Untrusted | UsageError):
            return Crash(str(error), "untrusted" if isinstance(error, Untrusted) else "input")
        return Crash(one_line(error)[:500], "memory" if is_out_of_memory(error) else "error")

    def dismiss(self) -> None:
        """It writes its checkpoint, and ends."""
        self._board[DISMISSED] = 1

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._executor = None
