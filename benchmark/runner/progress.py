"""A line for each finished run, and on a terminal a live bar with the time left."""

import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from dat_bench.runner.job import Job
from dat_bench.store.record import Record
from dat_bench.store.rows import as_words, run_row


def describe(job: Job) -> str:
    spec = job.spec
    words = (spec.dataset, str(spec.noise), spec.method, as_words(job.changed_settings))
    return f"{' '.join(filter(None, words))} seed {spec.seed}"


def as_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Display:
    def __init__(self, jobs: list[Job], quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._count, self._cost = len(jobs), sum(job.cost for job in jobs)
        self._ended, self._ended_cost, self._done_cost = 0, 0.0, 0.0
        # Set at the first sign of progress, so that start-up does not skew the time left.
        self._origin: tuple[float, float] | None = None
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            auto_refresh=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=self._cost, left="")

    def __enter__(self) -> "Display":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def tick(self, under_way: list[tuple[Job, float]]) -> None:
        self._done_cost = self._ended_cost + sum(job.cost * share for job, share in under_way)
        if self._origin is None and self._done_cost:
            self._origin = time.monotonic(), self._done_cost
        self._bar.update(
            self._task,
            description=f"{self._ended}/{self._count} runs",
            completed=self._done_cost,
            left=self._time_left(),
            refresh=True,
        )

    def ended(self, job: Job, record: Record) -> None:
        self._ended += 1
        self._ended_cost += job.cost
        outcome = f"FAILED, {record.reason}"
        if record.status == "ok":
            outcome = f"{run_row(record)['acc_last']:.1f}% in {record.seconds:.1f} s"
        left = self._time_left() if self._bar.disable and self._ended < self._count else ""
        line = f"[{self._ended}/{self._count}] {describe(job)}: {outcome}"
        self._console.print(f"{line}; {left}" if left else line, soft_wrap=True, emoji=False)

    def _time_left(self) -> str:
        if self._origin is None or self._done_cost <= self._origin[1]:
            return ""
        pace = (time.monotonic() - self._origin[0]) / (self._done_cost - self._origin[1])
        return f"{as_duration(pace * (self._cost - self._done_cost))} left"
