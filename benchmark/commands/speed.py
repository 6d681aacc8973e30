"""The speed of training and of frozen features, beside the plain baseline."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..config.data_options import words
from ..config.experiment import Experiment, Grid, read_experiment
from ..config.presets import DINOV2, MINILM, PLAIN_ADAM, RECIPES, dinov2_side
from ..config.recipe import PRETRAINED, Recipe
from ..data.dataset import Dataset
from ..execution.feature_probes import time_features, time_plain_features
from ..execution.local_pool import LocalPool
from ..execution.speed_probes import matrix_rate, time_baseline, time_engine
from ..execution.worker_process import PlainProcess, WorkerGroup, WorkerProcess, call_in_worker
from ..networks.backbones import BACKBONES
from ..networks.pretrained import pretrained
from ..planning.devices import Machine, find_machine
from ..planning.plan import make_plan
from ..planning.recipe_choice import backbone_name
from ..plugins import load_plugins
from ..utils.errors import UsageError, match_name

log = logging.getLogger(__name__)

_SHAPES = {"mnist": (28, 28, 1), "cifar10": (32, 32, 3)}
_SAMPLES = 50_000
_METHODS_RUN_ON = "small-cnn"
_SETTING = ("backbone", "method", "device", "threads", "precision", "execution")


def random_pictures(name: str, _: Path) -> Dataset:
    """Speed does not depend on the pixels, so nothing needs downloading."""
    rng = np.random.default_rng(0)
    inputs = rng.integers(256, size=(_SAMPLES, *_SHAPES[name]), dtype=np.uint8)
    labels = rng.integers(10, size=_SAMPLES)
    return Dataset(inputs, labels, inputs[:10], labels[:10], True).checked(name)


def _experiment(pairs: list[tuple[str, str]], options: dict[str, Any]) -> Experiment:
    """Each pair has a backbone, and the methods to time on it."""
    experiments = [
        read_experiment(
            backbone=backbone,
            methods=method_names,
            datasets="cifar10" if _is_for_cifar(backbone) else "mnist",
            recipe="mnist",
            # The plain baseline has no other optimiser.
            set={"recipe": {"augment": _is_for_cifar(backbone), **PLAIN_ADAM}},
            noise="sym:0.5",
            seeds=1,
            trusted=1000,
            **options,
        )
        for backbone, method_names in pairs
    ]
    return Experiment([each.grids[0] for each in experiments], experiments[0].resources, set(), [])


def _is_for_cifar(backbone: str) -> bool:
    return "resnet" in backbone or backbone == RECIPES["cifar-quick"].recipe.backbone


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
    if backbones or methods:
        names = [backbone_name(each) for each in words(backbones or _METHODS_RUN_ON)]
        encoders = [each for each in names if each.startswith(PRETRAINED)]
        trained = [match_name("backbone", e, BACKBONES) for e in names if e not in encoders]
        pairs = [(each, methods or "ce") for each in trained]
    else:
        pairs = [(each, "ce") for each in BACKBONES] + [(_METHODS_RUN_ON, "all")]
        encoders = [*filter(_can_be_loaded, (f"{DINOV2}@{dinov2_side(_SAMPLES)}", MINILM))]
    experiment = read_experiment(**options)
    machine = find_machine(experiment.resources.devices)
    features = [_features_timer(e, machine, experiment.grids[0], seconds) for e in encoders]
    if pairs:
        yield from _training_rows(_experiment(pairs, options), seconds)
    yield from (row() for row in features)


def _can_be_loaded(encoder: str) -> bool:
    try:
        pretrained(encoder)
    except UsageError as error:
        log.warning("%s is left out. %s", encoder, error)
        return False
    return True


def _features_timer(
    encoder: str, machine: Machine, options: Grid, seconds: float
) -> Callable[[], dict[str, Any]]:
    """The name and precision are checked now, and timed when the result is called."""
    pretrained(encoder)
    recipe = Recipe(backbone=encoder.partition("@")[0], frozen=True, epochs=1)
    precision = machine.precision_for(recipe, options.precision)
    device, threads = torch.device(machine.devices[0]), machine.threads(heavy=True)

    def row() -> dict[str, Any]:
        ours = call_in_worker(partial(time_features, encoder, device, precision, seconds), threads)
        plain = partial(time_plain_features, encoder, device, seconds)
        setting = (encoder, "features", str(device), threads, precision, "eager")
        return _row(setting, 1, ours, call_in_worker(plain, threads, PlainProcess))

    return row


def _row(
    setting: tuple[Any, ...],
    batch: int,
    ours: dict[str, float],
    baseline: float,
    rate: float = math.nan,
) -> dict[str, Any]:
    """`ours` and `baseline` are for a batch. `rate` is that of a large matrix product."""
    flops = ours.get("flops", math.nan)
    return dict(zip(_SETTING, setting, strict=True)) | {
        "images_per_second": batch / ours["seconds"],
        "baseline_images_per_second": batch / baseline,
        "ratio": baseline / ours["seconds"],
        "peak_mb": ours["peak_bytes"] / 1e6,
        "mflop_per_image": flops / batch / 1e6,
        "matrix_gflops": rate / 1e9,
        "matrix_share": flops / ours["seconds"] / rate,
    }


def _training_rows(experiment: Experiment, seconds: float) -> Iterator[dict[str, Any]]:
    plan = make_plan(experiment, load=random_pictures)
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
            spec, where = job.spec, (plan.machine.devices[0], job.threads)
            setting = (spec.recipe.backbone, spec.method, *where, spec.precision, spec.execution)
            yield _row(setting, spec.recipe.batch_size, engine, baseline, rates[job.threads])


def measure_speed(**options: Any) -> pd.DataFrame:
    """One row for each backbone and method. `options` are the flags of `dat-bench speed`."""
    return pd.DataFrame(speed_rows(**options))
