"""The speed of training, from miniature runs."""

import time
from dataclasses import replace

import torch

from dat_bench.data.dataset import Dataset
from dat_bench.methods import Method
from dat_bench.training.loop import fit
from dat_bench.training.run import Run, set_up
from dat_bench.training.spec import RunSpec
from dat_bench.training.task import TrainingTask

FEWEST_BATCHES = 2  # Methods may alternate two kinds of step.


def miniature(spec: RunSpec, dataset: Dataset, batches: int) -> RunSpec:
    """One epoch of a few batches. A method skips its warm-up, and does all else that it does."""
    recipe = spec.recipe.model_copy(update={"epochs": 1, "val_fraction": 0, "max_batches": None})
    subset = min(batches * recipe.batch_size + spec.trusted, len(dataset.train_labels))
    return replace(spec, recipe=recipe, subset=subset)


def train_unscored(run: Run) -> None:
    list(fit(run.start().method, run.task))


def seconds_per_batch(
    spec: RunSpec,
    method: type[Method],
    dataset: Dataset,
    device: torch.device,
    budget: float,
    task_class: type[TrainingTask] = TrainingTask,
) -> float:
    """Per batch of the training set, timed for about `budget` seconds after a warm-up."""

    def timed(batches: int) -> tuple[float, int]:
        run = set_up(miniature(spec, dataset, batches), method, dataset, device, task_class)
        started = time.perf_counter()
        train_unscored(run)
        return time.perf_counter() - started, run.task.steps_per_epoch

    timed(FEWEST_BATCHES)  # Imports, and sets kernels up.
    seconds, done = timed(FEWEST_BATCHES)
    # A short run overstates the pace, so aim twice before the timing that counts.
    for share in (0.25, 1):
        if (wanted := 2 * round(share * budget / seconds * done / 2)) > done:
            seconds, done = timed(wanted)
    while seconds < budget / 2:  # The data set ran out first.
        more = timed(done)
        seconds, done = seconds + more[0], done + more[1]
    return seconds / done
