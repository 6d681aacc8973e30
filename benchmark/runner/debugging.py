"""`--debug`: runs in the command's own process, where a debugger and a profiler can see them."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import torch

from dat_bench.runner.process import Process
from dat_bench.runner.worker import ENVIRONMENT, forget_files


class ThisProcess(Process):
    """An exception goes straight to the caller, with its traceback."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        future: Future[Any] = Future()
        with _as_in_a_worker(self.worker.device):
            future.set_result(function(*arguments))
        return future

    def discard(self) -> None:
        super().discard()
        forget_files()


@contextmanager
def _as_in_a_worker(device: torch.device) -> Iterator[None]:
    """So that the results are a worker's. Afterwards the caller has its own settings back."""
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
