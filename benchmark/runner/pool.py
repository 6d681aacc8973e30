"""Seats for runs, each on a device, and the jobs that sit in them."""

import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

from dat_bench.data.dataset import Dataset
from dat_bench.errors import UsageError
from dat_bench.runner.crashes import Crash
from dat_bench.runner.devices import Machine
from dat_bench.runner.job import Job
from dat_bench.runner.process import Advance
from dat_bench.runner.worker import Worker

log = logging.getLogger(__name__)

T = TypeVar("T")
Work = Callable[[Job, Dataset, Worker], T]
_TICK_SECONDS = 0.25
# What `Seat.outcome` gives for a job that is still running.
UNFINISHED = object()
# How often a job is started if it ends in these ways and gets no further.
_MOST_TRIES = {"died": 2, "stopped": 3}
# Crashes in a row, after which a seat may be retired.
_MOST_CRASHES = 3


@dataclass(frozen=True)
class Host:
    name: str
    machine: Machine
    # The cores that runs on its CPU may take together.
    cores: int


@dataclass(frozen=True)
class UnderWay:
    job: Job
    advance: Advance


class Seat(Protocol):
    host: Host
    device: str
    future: "Future[Any]"

    @property
    def advance(self) -> Advance: ...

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
        self._crashes: Counter[Seat] = Counter()
        # By run: its tries since it last got further, and how far it got.
        self._tries: dict[str, tuple[int, float]] = {}
        # The seats in which each kind of job has been seen to train.
        self._trains_in: defaultdict[object, set[Seat]] = defaultdict(set)
        self._dismissed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for seat in self._seats:
            seat.close()

    def under_way(self) -> list[UnderWay]:
        return [UnderWay(job, seat.advance) for seat, job in self._busy.items()]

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
            if (outcome := seat.outcome()) is UNFINISHED:
                continue
            job = self._busy.pop(seat)
            if not isinstance(outcome, Crash):
                del self._crashes[seat]
                self._trains_in[_kind_of(job)].add(seat)
            elif not self._dismissed:
                outcome = self._after(seat, job, outcome)
            yield job, outcome

    def dismiss(self) -> None:
        self._dismissed = True
        for seat in self._busy:
            seat.dismiss()

    def _neighbours(self, seat: Seat) -> list[Seat]:
        others = (each for each in self._seats if each is not seat)
        return [each for each in others if each.host is seat.host and each.device == seat.device]

    def _after(self, seat: Seat, job: Job, crash: Crash) -> Crash:
        """Decide whether the job has failed, or is started `again`."""
        if crash.kind == "input":
            raise UsageError(crash.reason)
        self._crashes[seat] += 1
        at_fault = crash.kind == "unstarted" or self._trains_elsewhere(seat, job)
        if at_fault and self._crashes[seat] >= _MOST_CRASHES and seat in self._seats:
            self._retire(seat, crash.reason)
            return Crash(crash.reason, "again")
        if crash.kind == "unstarted":
            return Crash(crash.reason, "again")
        if crash.kind == "memory":
            return self._after_memory(seat, crash)
        if crash.kind not in _MOST_TRIES:
            return crash
        tries, furthest = self._tries.get(job.spec.run_id, (0, 0))
        further = crash.kind == "stopped" and seat.advance.trained > furthest
        tries = 1 if further else tries + 1
        self._tries[job.spec.run_id] = tries, max(furthest, seat.advance.trained)
        if tries >= _MOST_TRIES[crash.kind]:
            return Crash(f"{crash.reason} ({tries} tries)")
        if crash.kind == "died":
            log.warning("%s is tried once more: %s.", job.description, crash.reason)
        return Crash(crash.reason, "again")

    def _trains_elsewhere(self, seat: Seat, job: Job) -> bool:
        """Then the fault is the seat's, and not the job's."""
        kind = _kind_of(job)
        going = {e for e, job in self._busy.items() if _kind_of(job) == kind and e.advance.trained}
        return any(
            each is not seat and each in self._seats and not self._crashes[each]
            for each in going | self._trains_in[kind]
        )

    def _retire(self, seat: Seat, reason: str) -> None:
        self._seats.remove(seat)
        seat.close()
        where = f"{seat.device} of {seat.host.name}"
        log.warning("A worker on %s keeps failing, and gets no more runs: %s.", where, reason)

    def _after_memory(self, seat: Seat, crash: Crash) -> Crash:
        if seat not in self._crowded:
            advice = "lower recipe.batch_size or --image-size, or use a larger card"
            return Crash(f"out of memory with {seat.device} to itself; {advice} ({crash.reason})")
        if others := self._neighbours(seat):
            self._seats.remove(seat)
            seat.close()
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
                if isinstance(outcome, Crash) and outcome.kind == "again":
                    waiting.appendleft(job)
                else:
                    yield job, outcome
            tick()


def _kind_of(job: Job) -> object:
    spec = job.spec
    return spec.method, str(spec.settings), spec.data_fingerprint, spec.recipe
