"""The inside of a worker process."""

import gc
import os
import platform
import shutil
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
import torch

import dat_bench
from dat_bench.data.dataset import Dataset
from dat_bench.training.backbones import BACKBONES

T = TypeVar("T")

ENVIRONMENT = {
    # glibc otherwise hands every large tensor back to the kernel, and faults it in again at the
    # next step: up to 40% of a small network's time.
    "MALLOC_MMAP_THRESHOLD_": str(2**31 - 1),
    "MALLOC_TRIM_THRESHOLD_": str(2**33),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # torch's threads are set for each run; other libraries get one.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # cuBLAS repeats itself only with a fixed workspace.
}


@dataclass(frozen=True)
class Worker:
    """`scratch` is a folder shared with the parent, for data sets and progress."""

    slot: int
    device: torch.device
    scratch: Path

    def start(self, parent: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
        threading.Thread(target=self._outlive_nobody, args=[parent], daemon=True).start()
        gc.freeze()  # Or each full collection would walk all of torch's modules.
        # Adam's moments of idle weights decay into denormals, which a CPU handles slowly.
        torch.set_flush_denormal(True)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            torch.use_deterministic_algorithms(True, warn_only=True)
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
            torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32.

    def _outlive_nobody(self, parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        shutil.rmtree(self.scratch, ignore_errors=True)
        os._exit(1)

    def call(self, function: Callable[[Any, Dataset, "Worker"], T], job: Any, dataset: Path) -> T:
        torch.set_num_threads(job.threads)
        BACKBONES[job.spec.recipe.backbone] = job.backbone  # It may come from a plugin.
        return function(job, _mapped_dataset(dataset), self)

    def report_progress(self, share: float) -> None:
        progress_board(self.scratch)[self.slot] = share

    def environment(self) -> dict[str, Any]:
        on_gpu = self.device.type == "cuda"
        return {
            "device": str(self.device),
            "hardware": torch.cuda.get_device_name(self.device) if on_gpu else _processor(),
            "threads": torch.get_num_threads(),
            "dat_bench": dat_bench.__version__,
            "torch": str(torch.__version__),
            "numpy": np.__version__,
            "python": platform.python_version(),
        }


def _processor() -> str:
    return f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"


@cache
def progress_board(scratch: Path) -> Any:
    """The finished share of each worker's run, in a file that all of them map."""
    return np.load(scratch / "progress.npy", mmap_mode="r+")


@cache
def _mapped_dataset(path: Path) -> Dataset:
    """Workers map one file, and so share its memory."""
    return joblib.load(path, mmap_mode="c")
