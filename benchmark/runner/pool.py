"""Seats for runs, each on a device, and the jobs that sit in them."""

import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import joblib
import torch

from dat_bench.data.dataset import Dataset
from dat_bench.errors import UsageError
from dat_bench.runner.devices import Machine
from dat_bench.runner.job import Job
from dat_bench.runner.material import Material
from dat_bench.runner.process import Crash, Process
from dat_bench.runner.worker import ENVIRONMENT, Worker

log = logging.getLogger(__name__)

T = TypeVar("T")
Work = Callable[[Job, Dataset, Worker], T]
_TICK_SECONDS = 0.25
# What `Seat.outcome` gives for a job that is still running.
UNFINISHED = object()


@dataclass(frozen=True)
class Host:
    name: str
    machine: Machine
    # The cores that runs on its CPU may take together.
    cores: int


@dataclass(frozen=True)
class UnderWay:
    job: Job
    trained: float
    extracted: float


class Seat(Protocol):
    host: Host
    device: str
    future: "Future[Any]"

    @property
    def shares(self) -> tuple[float, float]: ...

    def start(self, work: Work[Any], job: Job) -> None: ...

    def outcome(self) -> Any:
        """Once `future` is done: the work's result, a Crash or UNFINISHED."""

    def dismiss(self) -> None: ...

    def close(self) -> None: ...


class Pool:
    def __init__(self, seats: Iterable[Seat] = ()) -> None:
        self._seats = list(seats)
        self._busy: dict[Seat, Job] = {}
        # The seats whose job started on a device that others shared.
        self._crowded: set[Seat] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for seat in self._seats:
            seat.close()

    def under_way(self) -> list[UnderWay]:
        return [UnderWay(job, *seat.shares) for seat, job in self._busy.items()]

    def seat_for(self, job: Job) -> Seat | None:
        for seat in (each for each in self._seats if each not in self._busy):
            machine = seat.host.machine
            if not machine.on_cpu:
                return seat
            taken = sum(each.threads for s, each in self._busy.items() if s.host is seat.host)
            if not taken or taken + machine.threads(job.spec.recipe.network) <= seat.host.cores:
                return seat
        return None

    def start(self, seat: Seat, work: Work[Any], job: Job) -> None:
        job = replace(job, threads=seat.host.machine.threads(job.spec.recipe.network))
        seat.start(work, job)
        self._busy[seat] = job
        (self._crowded.add if self._neighbours(seat) else self._crowded.discard)(seat)

    def collect(self) -> Iterator[tuple[Job, Any]]:
        """Wait a moment, and yield the jobs that have ended, each with its result or Crash."""
        seats = {seat.future: seat for seat in self._busy}
        if not seats:
            time.sleep(_TICK_SECONDS)
        for future in wait(seats, _TICK_SECONDS, FIRST_COMPLETED).done:
            seat = seats[future]
            if (outcome := seat.outcome()) is not UNFINISHED:
                job = self._busy.pop(seat)
                yield job, self._after(seat, outcome) if isinstance(outcome, Crash) else outcome

    def dismiss(self) -> None:
        for seat in self._busy:
            seat.dismiss()

    def _neighbours(self, seat: Seat) -> list[Seat]:
        others = (each for each in self._seats if each is not seat)
        return [each for each in others if each.host is seat.host and each.device == seat.device]

    def _after(self, seat: Seat, crash: Crash) -> Crash:
        if crash.kind != "memory":
            return crash
        if seat not in self._crowded:
            advice = "lower recipe.batch_size or --image-size, or use a larger card"
            return Crash(f"out of memory with {seat.device} to itself; {advice} ({crash.reason})")
        if others := self._neighbours(seat):
            self._seats.remove(seat)
            where = f"{seat.device} of {seat.host.name}"
            log.warning("Out of memory on %s: from now on, %d at a time there.", where, len(others))
        return Crash(crash.reason, "again")

    def map(
        self, work: Work[T], jobs: Iterable[Job], tick: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[Job, T | Crash]]:
        """Start the jobs in order, and yield each as it ends. `tick` is called while waiting."""
        waiting = deque(jobs)
        while waiting or self._busy:
            while waiting and (seat := self.seat_for(waiting[0])):
                self.start(seat, work, waiting.popleft())
            for job, outcome in self.collect():
                if isinstance(outcome, Crash) and outcome.kind == "input":
                    raise UsageError(outcome.reason)
                if isinstance(outcome, Crash) and outcome.kind == "again":
                    waiting.appendleft(job)
                else:
                    yield job, outcome
            tick()


class _LocalSeat:
    future: "Future[Any]"

    def __init__(self, host: Host, process: Process, shared: Callable[[Job], Path]) -> None:
        self.host, self.device = host, str(process.worker.device)
        self._process, self._shared = process, shared
        self.dismiss, self.close = process.dismiss, process.close

    @property
    def shares(self) -> tuple[float, float]:
        return self._process.shares

    def start(self, work: Work[Any], job: Job) -> None:
        self.future = self._process.submit(self._process.worker.call, work, job, self._shared(job))

    def outcome(self) -> Any:
        return self._process.outcome(self.future)


class LocalPool(Pool):
    """`materials` go by their fingerprints."""

    def __init__(
        self,
        machine: Machine,
        slots: list[str],
        materials: dict[str, Material],
        environment: dict[str, str] = ENVIRONMENT,
    ) -> None:
        self._materials = materials
        self._temporary = tempfile.TemporaryDirectory(prefix="dat-bench-")
        self._scratch = Path(self._temporary.name)
        host = Host("this machine", machine, machine.cores)
        workers = (Worker(n, torch.device(each), self._scratch) for n, each in enumerate(slots))
        super().__init__(_LocalSeat(host, Process(w, environment), self._shared) for w in workers)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._temporary.cleanup()

    def _shared(self, job: Job) -> Path:
        fingerprint = job.spec.data_fingerprint
        if not (file := self._scratch / f"{fingerprint}.joblib").exists():
            try:
                joblib.dump(self._materials[fingerprint], file)
            except OSError as error:
                raise UsageError(
                    f"Cannot put the data in {self._scratch.parent} for the workers: "
                    f"{error.strerror}. Make room, or name another folder in TMPDIR."
                ) from None
        return file
