"""A line for each finished run, and on a terminal a live bar with the time left."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ..planning.job import Job
from ..results.record import Record
from ..results.rows import run_row
from ..utils.naming import as_duration
from .worker_process import JobProgress


@contextmanager
def extraction_progress(job: Job, quiet: bool) -> Iterator[Callable[[float], None]]:
    """For features that are computed in the command's own process."""
    with Display([job], quiet) as display:
        yield display.show_extraction


class Display:
    def __init__(self, jobs: list[Job], quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._count, self._cost = len(jobs), sum(job.cost for job in jobs)
        self._ended, self._ended_cost, self._done_cost = 0, 0.0, 0.0
        self._tenths_extracted = -1
        # The time and the cost at the first sign of progress, so
        # that start-up does not skew the time left.
        self._first_progress: tuple[float, float] | None = None
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            auto_refresh=False,
            # A live bar would draw over a debugger's prompt.
            disable=not self._console.is_terminal or any(job.debug for job in jobs),
        )
        self._task = self._bar.add_task("starting", total=self._cost, left="")

    def __enter__(self) -> Display:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def update(self, running: list[tuple[Job, JobProgress]]) -> None:
        if extracted := max((progress.extracted for _, progress in running), default=0):
            self.show_extraction(extracted)
            return
        going = sum(job.cost * progress.trained for job, progress in running)
        self._done_cost = self._ended_cost + going
        if self._first_progress is None and self._done_cost:
            self._first_progress = time.monotonic(), self._done_cost
        self._bar.update(
            self._task,
            description=f"{self._ended}/{self._count} runs",
            completed=self._done_cost,
            left=self._time_left(),
            refresh=True,
        )

    def show_extraction(self, share: float) -> None:
        if self._bar.disable and int(10 * share) != self._tenths_extracted:
            self._tenths_extracted = int(10 * share)
            self._console.print(f"Computing features, once: {share:.0%}")
        about = "computing features, once"
        self._bar.update(self._task, description=about, completed=share * self._cost, refresh=True)

    def count(self, job: Job) -> None:
        self._ended += 1
        self._ended_cost += job.cost

    def ended(self, job: Job, record: Record, remark: str = "") -> None:
        self.count(job)
        outcome = f"FAILED, {record.reason}"
        if record.status == "ok":
            # Nobody should be tempted to choose a trial by its test accuracy.
            score = run_row(record)["noisy_val" if record.is_trial else "acc_last"]
            kind = " on noisy validation" * record.is_trial
            outcome = f"{score:.1f}%{kind} in {record.seconds:.1f} s"
        remark = remark or "resumed" * bool(record.environment.get("resumed"))
        outcome += f", {remark}" * bool(remark)
        left = self._time_left() if self._bar.disable and self._ended < self._count else ""
        line = f"[{self._ended}/{self._count}] {job.description}: {outcome}"
        self._console.print(f"{line}; {left}" if left else line, soft_wrap=True, emoji=False)

    def _time_left(self) -> str:
        if self._first_progress is None or self._done_cost <= self._first_progress[1]:
            return ""
        pace = (time.monotonic() - self._first_progress[0]) / (
            self._done_cost - self._first_progress[1]
        )
        return f"{as_duration(pace * (self._cost - self._done_cost))} left"
