"""The one training loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from dat_bench.methods import Method, Step
from dat_bench.training.scoring import Diverged

if TYPE_CHECKING:
    from dat_bench.training.task import TrainingTask

# Carries out one epoch's steps and yields their losses.
Executor = Callable[[Iterable[Step]], Iterator[Tensor]]


def eagerly(steps: Iterable[Step]) -> Iterator[Tensor]:
    for step in steps:
        yield step.function(*step.batches).detach()


def fit(method: Method, task: "TrainingTask") -> Iterator[float | None]:
    """Train a started method, from where its journal left off.

    After each epoch, yield its mean loss, in evaluation mode.
    """
    for epoch in range(task.journal.resume(method, task), task.epochs):
        task.start_epoch(epoch)
        # The device is waited for once an epoch, not once a step.
        losses = list(task.executor(method.steps(epoch)))
        loss = float(f"{torch.stack(losses).mean().item():.5g}") if losses else None
        if loss is not None and not math.isfinite(loss):
            raise Diverged(f"the loss became {loss} in epoch {epoch + 1}")
        task.modules.eval()
        yield loss
        task.journal.note(epoch + 1, method, task)
