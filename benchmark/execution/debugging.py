"""`--debug`: runs in the command's own process, where a debugger and a profiler can see them."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import torch

from .fork_server import ENVIRONMENT
from .worker import unmap_files
from .worker_process import WorkerProcess


class ThisProcess(WorkerProcess):
    """An exception goes straight to the caller, with its traceback."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.future = Future()
        with _as_in_a_worker(self.worker.device):
            self.future.set_result(function(*arguments))

    def close(self) -> None:
        super().close()
        unmap_files()


@contextmanager
def _as_in_a_worker(device: torch.device) -> Iterator[None]:
    """Use a worker's settings, so as to get its results, and then restore the caller's."""
    threads, tf32 = torch.get_num_threads(), torch.backends.cudnn.allow_tf32
    strict = torch.are_deterministic_algorithms_enabled()
    lenient = torch.is_deterministic_algorithms_warn_only_enabled()
    if on_gpu := device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ENVIRONMENT["CUBLAS_WORKSPACE_CONFIG"])
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng(devices=[device] * on_gpu):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
        if on_gpu:
            torch.backends.cudnn.allow_tf32 = tf32
            torch.use_deterministic_algorithms(strict, warn_only=lenient)
