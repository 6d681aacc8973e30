"""The one training loop."""

import math
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

from dat_bench.methods import Step
from dat_bench.training.graphs import GraphExecutor
from dat_bench.training.scoring import Diverged
from dat_bench.training.setup import Run

# Carries out one epoch's steps and yields their losses.
Executor = Callable[[Iterable[Step]], Iterator[Tensor]]


def eagerly(steps: Iterable[Step]) -> Iterator[Tensor]:
    for step in steps:
        yield step.function(*step.batches).detach()


def executor_for(run: Run) -> Executor:
    return GraphExecutor() if run.spec.execution == "graph" else eagerly


def train(run: Run, executor: Executor | None = None) -> Iterator[dict[str, float | None]]:
    """Train to the end, yielding each epoch's scores."""
    execute = executor or executor_for(run)
    for epoch in range(run.task.epochs):
        run.task.start_epoch(epoch)
        # The device is waited for once an epoch, not once a step.
        losses = list(execute(run.method.steps(epoch)))
        loss = float(f"{torch.stack(losses).mean().item():.5g}") if losses else None
        if loss is not None and not math.isfinite(loss):
            raise Diverged(f"the loss became {loss} in epoch {epoch + 1}")
        run.task.modules.eval()
        yield {"loss": loss, **run.scorer(run.method.predictors())}
