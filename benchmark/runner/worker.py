"""The inside of a worker process."""

import gc
import os
import platform
import shutil
import signal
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
from dat_bench.processes import follow_parent
from dat_bench.training.backbones import BACKBONES
from dat_bench.training.spec import Precision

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
# The cells of a worker's board: the finished shares of two kinds of work, and an order to stop.
TRAINED, EXTRACTED, DISMISSED = range(3)
# What must still be done if this process is told to end.
LAST_ACTS: list[Callable[[], None]] = []


@dataclass(frozen=True)
class Worker:
    """`scratch` is a folder shared with the parent, for data sets and the board."""

    slot: int
    device: torch.device
    scratch: Path

    @property
    def board_file(self) -> Path:
        return self.scratch / f"board-{self.slot}.npy"

    def start(self, parent: int) -> None:
        board = _board(self.board_file)

        def farewell() -> None:
            for act in list(LAST_ACTS):
                act()
            if os.getppid() != parent:
                shutil.rmtree(self.scratch, ignore_errors=True)

        signal.signal(signal.SIGTERM, lambda *_: board.put(DISMISSED, 1))
        follow_parent(parent, lambda: bool(board[DISMISSED]), farewell)
        gc.freeze()  # Or each full collection would walk all of torch's modules.
        # Adam's moments of idle weights decay into denormals, which a CPU handles slowly.
        torch.set_flush_denormal(True)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            torch.use_deterministic_algorithms(True, warn_only=True)
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
            torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32.

    def call(self, function: Callable[[Any, Dataset, "Worker"], T], job: Any, material: Path) -> T:
        BACKBONES[job.spec.recipe.network] = job.backbone  # It may come from a plugin.
        dataset = _ready(self, material, job.spec.precision)
        torch.set_num_threads(job.threads)
        return function(job, dataset, self)

    def report_progress(self, share: float, cell: int = TRAINED) -> None:
        _board(self.board_file)[cell] = share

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
def _board(file: Path) -> Any:
    return np.load(file, mmap_mode="r+")


@cache
def _ready(worker: Worker, file: Path, precision: Precision) -> Dataset:
    """Workers map one file, and so share its memory."""
    material = joblib.load(file, mmap_mode="c")
    if material.images:  # One worker extracts the features, while the others wait for it.
        torch.set_num_threads(joblib.cpu_count())
    dataset = material.ready(
        worker.device, precision, lambda share: worker.report_progress(share, EXTRACTED)
    )
    worker.report_progress(0, EXTRACTED)
    return dataset
