"""The timings themselves, each taken inside a worker."""

import re
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from dat_bench.data.dataset import Dataset
from dat_bench.runner.job import Job
from dat_bench.runner.worker import Worker
from dat_bench.speed.baseline import PlainTask
from dat_bench.training.loop import eagerly
from dat_bench.training.setup import DTYPES, set_up
from dat_bench.training.timing import seconds_per_step

_COUNTED_STEPS = 2


def time_engine(job: Job, dataset: Dataset, worker: Worker, seconds: float) -> dict[str, float]:
    run = set_up(job.spec, job.method, dataset, worker.device)
    step = seconds_per_step(run, seconds)
    peak = _peak_bytes(worker.device)
    # Counted on a run of its own, since compiled code hides its operations.
    run = set_up(replace(job.spec, execution="eager"), job.method, dataset, worker.device)
    steps = list(islice(run.method.steps(0), _COUNTED_STEPS))
    with FlopCounterMode(display=False) as counter:
        list(eagerly(steps))
    flops = counter.get_total_flops() / len(steps)
    return {"step": step, "peak_bytes": peak, "flops_per_second": flops / step}


def time_baseline(job: Job, dataset: Dataset, worker: Worker, seconds: float) -> float:
    # Back to torch's defaults, from what a worker sets.
    torch.set_flush_denormal(False)
    torch.use_deterministic_algorithms(False)
    torch.backends.cudnn.allow_tf32 = True
    spec = replace(job.spec, precision="fp32", execution="eager")
    return seconds_per_step(set_up(spec, job.method, dataset, worker.device, PlainTask), seconds)


def matrix_rate(job: Job, dataset: Dataset, worker: Worker) -> float:
    """The best FLOP/s of a large matrix product, with the job's precision and threads."""
    sides, repeats = ((4096, 8192), 10) if worker.device.type == "cuda" else ((1024, 2048), 2)
    rates = []
    for side in sides:
        matrix = torch.randn(side, side, device=worker.device).to(DTYPES[job.spec.precision])
        for _ in range(5):
            started = time.perf_counter()
            for _ in range(repeats):
                product = matrix @ matrix.T
            product[0, 0].item()  # Waits for a GPU.
            rates.append(2 * side**3 * repeats / (time.perf_counter() - started))
    return max(rates)


def _peak_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    # Not getrusage, whose peak a new process inherits from its parent.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return 1024 * float(peak[1]) if peak else float("nan")
