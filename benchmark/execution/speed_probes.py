"""The timings of `dat-bench speed`, each taken inside a worker."""

import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from ..data.dataset import Dataset
from ..planning.job import Job
from ..training.batches import DTYPES
from ..training.plain_task import PlainTask
from ..training.timing import seconds_per_batch, short_run, train_unscored
from .worker import Worker

# Enough that what is left over from a split into batches hardly counts.
_COUNTED_BATCHES = {"light": 20, "heavy": 2}


def time_engine(job: Job, dataset: Dataset, worker: Worker, seconds: float) -> dict[str, float]:
    batch = seconds_per_batch(
        partial(short_run, job.spec, dataset, job.noise, worker.device), seconds
    )
    peak = peak_bytes(worker.device)
    counted = _COUNTED_BATCHES["heavy" if job.backbone.heavy else "light"]
    # Counted in eager steps, since a replay hides its operations.
    spec = replace(job.spec, execution="eager")
    with FlopCounterMode(display=False) as counter:
        train_unscored(short_run(spec, dataset, job.noise, worker.device, counted))
    return {"seconds": batch, "peak_bytes": peak, "flops": counter.get_total_flops() / counted}


def use_torch_defaults() -> None:
    """Undo what a worker sets."""
    torch.set_flush_denormal(False)
    torch.use_deterministic_algorithms(False)
    torch.backends.cudnn.allow_tf32 = True


def time_baseline(job: Job, dataset: Dataset, worker: Worker, seconds: float) -> float:
    use_torch_defaults()
    spec = replace(job.spec, precision="fp32", execution="eager")
    run_of = partial(short_run, spec, dataset, job.noise, worker.device, task_class=PlainTask)
    return seconds_per_batch(run_of, seconds)


def matrix_rate(job: Job, dataset: Dataset, worker: Worker) -> float:
    """The best FLOP/s of a large matrix product, with the job's precision and threads."""
    sides, repeats = ((4096, 8192), 10) if worker.device.type == "cuda" else ((1024, 2048), 2)
    rates = []
    for side in sides:
        matrix = torch.randn(side, side, device=worker.device).to(DTYPES[job.spec.precision])
        # The same product as a 1x1 convolution goes to another library, on some CPUs twice as fast.
        pixels = matrix.view(64, side // 64, 1, side).movedim(-1, 1)
        for multiply in 3 * (
            partial(torch.mm, matrix, matrix.T),
            partial(torch.conv2d, pixels, matrix[..., None, None]),
        ):
            started = time.perf_counter()
            for _ in range(repeats):
                product = multiply()
            product[(0,) * product.ndim].item()  # Waits for a GPU.
            rates.append(2 * side**3 * repeats / (time.perf_counter() - started))
    return max(rates)


def peak_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    # Not getrusage, whose peak a new process inherits from its parent.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return 1024 * float(peak[1]) if peak else float("nan")
