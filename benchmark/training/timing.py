"""The speed of training, measured on shortened runs."""

import time
from collections.abc import Callable
from dataclasses import replace

import torch

from ..config.spec import RunSpec
from ..data.dataset import Dataset
from ..data.labelling import draw_labelling
from ..data.noise import Noise
from .task import TrainingTask, fit
from .train_run import Run, set_up

_FEWEST_BATCHES = 2  # Methods may alternate two kinds of step.


def short_run(
    spec: RunSpec,
    dataset: Dataset,
    noise: Noise,
    device: torch.device,
    batches: int,
    task_class: type[TrainingTask] = TrainingTask,
) -> Run:
    """One epoch of a few batches. A method skips its warm-up, and does all else that it does."""
    recipe = spec.recipe.model_copy(update={"epochs": 1, "val_fraction": 0, "max_batches": None})
    subset = min(batches * recipe.batch_size + spec.trusted, len(dataset.train_labels))
    spec = replace(spec, recipe=recipe, subset=subset)
    return set_up(spec, dataset, draw_labelling(spec, dataset, noise), device, None, task_class)


def train_unscored(run: Run) -> None:
    list(fit(run.start().method, run.task))


def seconds_per_batch(run_of: Callable[[int], Run], budget: float) -> float:
    """Timed for about `budget` seconds after a warm-up. `run_of` makes a run of so many batches."""

    def timed(batches: int) -> tuple[float, int]:
        run = run_of(batches)
        started = time.perf_counter()
        train_unscored(run)
        return time.perf_counter() - started, run.task.steps_per_epoch

    timed(_FEWEST_BATCHES)  # This imports modules and sets kernels up.
    seconds, done = timed(_FEWEST_BATCHES)
    # A short run overstates the time of a batch, so the length is adjusted twice.
    for share in (0.25, 1):
        if (wanted := 2 * round(share * budget / seconds * done / 2)) > done:
            seconds, done = timed(wanted)
    while seconds < budget / 2:  # The data set ran out first.
        more = timed(done)
        seconds, done = seconds + more[0], done + more[1]
    return seconds / done
