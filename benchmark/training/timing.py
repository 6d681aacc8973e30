"""The steady speed of a run's training steps."""

import time
from collections.abc import Iterator
from itertools import islice

from torch import Tensor

from dat_bench.training.loop import executor_for
from dat_bench.training.setup import Run


def seconds_per_step(run: Run, budget: float) -> float:
    """Time steps for about `budget` seconds after a warm-up. This trains the run's networks."""
    execute = executor_for(run)

    def endless() -> Iterator[Tensor]:
        while True:
            run.task.start_epoch(0)
            losses = execute(run.method.steps(0))
            yield next(losses)  # An epoch with no step raises, where it would spin.
            yield from losses

    losses = endless()

    def timed(seconds: float) -> float:
        started, done, count = time.perf_counter(), 0, 2  # Even, for alternating steps.
        while True:
            *_, last = islice(losses, count)
            last.item()  # Waits for a GPU.
            done += count
            if (elapsed := time.perf_counter() - started) >= seconds:
                return elapsed / done
            count = 2 * max(1, round(min(done, done * (seconds / elapsed - 1)) / 2))

    timed(0)  # Compiles, or sets kernels up.
    timed(budget / 4)
    return timed(budget)
