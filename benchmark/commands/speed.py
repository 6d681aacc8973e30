"""Training speed of backbones and methods, beside the plain baseline."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..config.experiment import Experiment, read_experiment
from ..config.presets import PLAIN_ADAM
from ..data.dataset import Dataset
from ..execution.local_pool import LocalPool
from ..execution.speed_probes import matrix_rate, time_baseline, time_engine
from ..execution.worker_process import PlainProcess, WorkerGroup, WorkerProcess
from ..networks.backbones import BACKBONES
from ..planning.plan import make_plan
from ..plugins import load_plugins
from ..utils.errors import match_name

_SHAPES = {"mnist": (28, 28, 1), "cifar10": (32, 32, 3)}
_SAMPLES = 50_000
_METHODS_RUN_ON = "small-cnn"


def random_pictures(name: str, _: Path) -> Dataset:
    """Speed does not depend on the pixels, so nothing needs downloading."""
    rng = np.random.default_rng(0)
    inputs = rng.integers(256, size=(_SAMPLES, *_SHAPES[name]), dtype=np.uint8)
    labels = rng.integers(10, size=_SAMPLES)
    return Dataset(inputs, labels, inputs[:10], labels[:10], True).checked(name)


def _experiment(backbones: str | None, methods: str | None, options: dict[str, Any]) -> Experiment:
    if backbones or methods:
        names = (backbones or _METHODS_RUN_ON).split(",")
        pairs = [(match_name("backbone", each, BACKBONES), methods or "ce") for each in names]
    else:
        pairs = [(each, "ce") for each in BACKBONES] + [(_METHODS_RUN_ON, "all")]
    experiments = [
        read_experiment(
            backbone=backbone,
            methods=method_names,
            datasets="cifar10" if "resnet" in backbone else "mnist",
            recipe="mnist",
            # The plain baseline has no other optimiser.
            set={"recipe": {"augment": "resnet" in backbone, **PLAIN_ADAM}},
            noise="sym:0.5",
            seeds=1,
            trusted=1000,
            **options,
        )
        for backbone, method_names in pairs
    ]
    return Experiment([each.grids[0] for each in experiments], experiments[0].resources, set(), [])


def speed_rows(
    backbones: str | None = None,
    methods: str | None = None,
    seconds: float = 2.0,
    devices: str | None = None,
    precision: str | None = None,
    execution: str | None = None,
    plugins: Iterable[str | Path] = (),
) -> Iterator[dict[str, Any]]:
    load_plugins(plugins)
    options = {"devices": devices, "precision": precision, "execution": execution}
    plan = make_plan(_experiment(backbones, methods, options), load=random_pictures)
    rates: dict[int, float] = {}

    def one_worker(process_class: type[WorkerProcess]) -> LocalPool:
        machine = plan.machine
        return LocalPool(
            WorkerGroup(machine.devices[:1], machine.cores, None, process_class), plan.data
        )

    with one_worker(PlainProcess) as plain:
        for job in plan.jobs:
            # A new process for each job, so that the peak memory is that job's.
            with one_worker(WorkerProcess) as fresh:
                [engine] = fresh.results(partial(time_engine, seconds=seconds), [job])
                if job.threads not in rates:
                    [rates[job.threads]] = fresh.results(matrix_rate, [job])
            [baseline] = plain.results(partial(time_baseline, seconds=seconds), [job])
            batch = job.spec.recipe.batch_size
            yield {
                "backbone": job.spec.recipe.backbone,
                "method": job.spec.method,
                "device": plan.machine.devices[0],
                "threads": job.threads,
                "precision": job.spec.precision,
                "execution": job.spec.execution,
                "images_per_second": batch / engine["seconds"],
                "baseline_images_per_second": batch / baseline,
                "ratio": baseline / engine["seconds"],
                "peak_mb": engine["peak_bytes"] / 1e6,
                "mflop_per_image": engine["flops"] / batch / 1e6,
                "matrix_gflops": rates[job.threads] / 1e9,
                "matrix_share": engine["flops"] / engine["seconds"] / rates[job.threads],
            }


def measure_speed(**options: Any) -> pd.DataFrame:
    """One row for each backbone and method. `options` are the flags of `dat-bench speed`."""
    return pd.DataFrame(speed_rows(**options))
