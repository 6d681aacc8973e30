"""The inside of a worker process."""

import gc
import logging
import platform
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
import torch

import dat_bench
from dat_bench.data.dataset import Dataset
from dat_bench.errors import one_line
from dat_bench.processes import follow_parent
from dat_bench.runner.crashes import CannotStart, is_nondeterministic
from dat_bench.training.backbones import BACKBONES
from dat_bench.training.spec import Precision

log = logging.getLogger(__name__)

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
# What must still be done if this process is told to end.
LAST_ACTS: list[Callable[[], None]] = []


class Cell(IntEnum):
    """Of a worker's board, an array that it shares with its parent."""

    STARTED = 0  # It has its job, and its device works.
    EXTRACTED = 1
    BEGAN = 2  # The time at which the job had its data.
    TRAINED = 3
    STEPS = 4
    DISMISSED = 5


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

        def farewell(orphaned: bool) -> None:
            for act in list(LAST_ACTS):
                act()
            if orphaned:
                shutil.rmtree(self.scratch, ignore_errors=True)

        signal.signal(signal.SIGTERM, lambda *_: board.put(Cell.DISMISSED, 1))
        follow_parent(parent, lambda: bool(board[Cell.DISMISSED]), farewell)
        gc.freeze()  # Or each full collection would walk all of torch's modules.
        # Adam's moments of idle weights decay into denormals, which a CPU handles slowly.
        torch.set_flush_denormal(True)

    def call(self, function: Callable[[Any, Dataset, "Worker"], T], job: Any, material: Path) -> T:
        if self.device.type == "cuda":
            open_gpu(self.device)
        self.report_progress(1, Cell.STARTED)
        BACKBONES[job.spec.recipe.network] = job.backbone  # It may come from a plugin.
        dataset = _ready(self, material, job.spec.precision)
        torch.set_num_threads(job.threads)
        self.report_progress(time.time(), Cell.BEGAN)
        try:
            return function(job, dataset, self)
        except RuntimeError as error:
            if not is_nondeterministic(error):
                raise
            log.warning(
                "%s will not repeat exactly: %s.", job.spec.run_id, str(error).split(",")[0]
            )
        torch.use_deterministic_algorithms(True, warn_only=True)
        return function(job, dataset, self)

    def report_progress(self, value: float, cell: Cell = Cell.TRAINED) -> None:
        _board(self.board_file)[cell] = value

    def count_steps(self, losses: Iterator[T]) -> Iterator[T]:
        """So that a run which has stalled can be told from one with long epochs."""
        steps = memoryview(_board(self.board_file))
        for loss in losses:
            steps[Cell.STEPS] += 1
            yield loss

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


def open_gpu(device: torch.device) -> None:
    try:
        torch.cuda.set_device(device)
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        raise CannotStart(one_line(error).partition(" Search for")[0][:200]) from None
    # With `warn_only`, attention would keep its kernels that do not repeat.
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32.


def _processor() -> str:
    return f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"


def forget_files() -> None:
    """In a process that outlives its workers' folder."""
    _board.cache_clear()
    _ready.cache_clear()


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
        worker.device, precision, lambda share: worker.report_progress(share, Cell.EXTRACTED)
    )
    worker.report_progress(0, Cell.EXTRACTED)
    return dataset
