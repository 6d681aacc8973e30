"""What local workers and a cluster have in common: a queue of jobs, and what follows a crash."""

import logging
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

from ..planning.job import Job
from ..utils.errors import UsageError
from .crashes import Cause, Crash
from .display import Display
from .worker import Work
from .worker_process import JobProgress

log = logging.getLogger(__name__)

# Called just before a job starts. It returns the job to run, or None to skip it.
BeforeStart = Callable[[Job], Job | None]

POLL_SECONDS = 0.25
# What `Pool._judge` gives for a job that is to be started again.
RETRY = object()
# How often a job is started if it ends in these ways and gets no further.
_MOST_TRIES = {Cause.DIED: 2, Cause.STOPPED: 3}
# After this many crashes in a row, a worker may be retired.
_MOST_CRASHES = 3


class Slot(NamedTuple):
    """One worker process, which has room for one run at a time."""

    host: str
    number: int
    device: str

    def __str__(self) -> str:
        return f"{self.device} of {self.host}"


class Pool(ABC):
    def __init__(self) -> None:
        # Jobs are started from the left.
        self.waiting: deque[Job] = deque()
        self.slots: list[Slot] = []
        self.running: dict[Slot, Job] = {}
        self._stopping = False
        # The slots whose job started while their device had other slots too.
        self._shared_device: set[Slot] = set()
        self._crashes: Counter[Slot] = Counter()
        # By run: its tries since it last got further, and how far it got.
        self._tries: dict[str, tuple[int, float]] = {}
        # The slots in which each kind of job has succeeded.
        self._succeeded_in: defaultdict[object, set[Slot]] = defaultdict(set)

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @abstractmethod
    def poll[T](self, work: Work[T], before_start: BeforeStart) -> Iterator[tuple[Job, T | Crash]]:
        """Start jobs, wait a moment, and yield those that have ended and will not be retried."""

    @abstractmethod
    def progress_in(self, slot: Slot) -> JobProgress: ...

    @property
    def has_work(self) -> bool:
        return bool(self.waiting or self.running)

    def stop(self) -> None:
        """Start no more jobs, and ask the running ones to write their checkpoints and end."""
        self._stopping = True

    def progress(self) -> list[tuple[Job, JobProgress]]:
        return [(job, self.progress_in(slot)) for slot, job in self.running.items()]

    def map[T](
        self, work: Work[T], jobs: Iterable[Job], display: Display | None = None
    ) -> Iterator[tuple[Job, T | Crash]]:
        """Start the jobs in order, and yield each as it ends."""
        self.waiting.extend(jobs)
        while self.has_work:
            yield from self.poll(work, lambda job: job)
            if display:
                display.update(self.progress())

    def each_result[T](
        self, work: Work[T], jobs: list[Job], display: Display | None = None
    ) -> Iterator[tuple[Job, T]]:
        """As they end. A crash of any job ends the command."""
        for job, outcome in self.map(work, jobs, display):
            if isinstance(outcome, Crash):
                raise UsageError(f"Training failed for {job.description}: {outcome.reason}")
            if display:
                display.count(job)
            yield job, outcome

    def results[T](self, work: Work[T], jobs: list[Job], display: Display | None = None) -> list[T]:
        """In the order of `jobs`."""
        found = {job.spec.run_id: each for job, each in self.each_result(work, jobs, display)}
        return [found[job.spec.run_id] for job in jobs]

    def _started(self, slot: Slot, job: Job) -> None:
        self.running[slot] = job
        (self._shared_device.add if self._neighbours(slot) else self._shared_device.discard)(slot)

    def _judge(self, slot: Slot, outcome: Any) -> Any:
        """The slot's job has ended. Return its result, the Crash that fails it, or RETRY."""
        job = self.running.pop(slot)
        if not isinstance(outcome, Crash):
            del self._crashes[slot]
            self._succeeded_in[_kind_of(job)].add(slot)
            return outcome
        if self._stopping:
            return outcome
        if outcome.cause is Cause.BAD_INPUT:
            raise UsageError(outcome.reason)
        self._crashes[slot] += 1
        blames_slot = outcome.cause is Cause.NOT_STARTED or self._works_elsewhere(slot, job)
        if blames_slot and self._crashes[slot] >= _MOST_CRASHES and slot in self.slots:
            self._retire(slot, outcome.reason)
            log.warning(
                "A worker on %s keeps failing, and gets no more runs: %s.", slot, outcome.reason
            )
            return RETRY
        if outcome.cause is Cause.NOT_STARTED:
            return RETRY
        if outcome.cause is Cause.OUT_OF_MEMORY:
            return self._after_running_out_of_memory(slot, outcome)
        return self._count_try(slot, job, outcome) if outcome.cause in _MOST_TRIES else outcome

    def _works_elsewhere(self, slot: Slot, job: Job) -> bool:
        """Whether a healthy worker has trained such a job, or is training one."""
        kind = _kind_of(job)
        alike = (each for each, other in self.running.items() if _kind_of(other) == kind)
        training = {each for each in alike if self.progress_in(each).trained}
        others = (training | self._succeeded_in[kind]) - {slot}
        return any(each in self.slots and not self._crashes[each] for each in others)

    def _count_try(self, slot: Slot, job: Job, crash: Crash) -> Any:
        tries, furthest = self._tries.get(job.spec.run_id, (0, 0))
        trained = self.progress_in(slot).trained
        tries = 1 if crash.cause is Cause.STOPPED and trained > furthest else tries + 1
        self._tries[job.spec.run_id] = tries, max(furthest, trained)
        if tries >= _MOST_TRIES[crash.cause]:
            return Crash(f"{crash.reason} ({tries} tries)")
        if crash.cause is Cause.DIED:
            log.warning("%s is tried once more: %s.", job.description, crash.reason)
        return RETRY

    def _after_running_out_of_memory(self, slot: Slot, crash: Crash) -> Any:
        if slot not in self._shared_device:
            advice = "lower recipe.batch_size or --image-size, or use a larger GPU"
            return Crash(f"out of memory with {slot.device} to itself; {advice} ({crash.reason})")
        if (others := self._neighbours(slot)) and slot in self.slots:
            self._retire(slot, crash.reason)
            log.warning("Out of memory on %s: from now on, %d at a time there.", slot, len(others))
        return RETRY

    def _neighbours(self, slot: Slot) -> list[Slot]:
        same_device = (e for e in self.slots if (e.host, e.device) == (slot.host, slot.device))
        return [each for each in same_device if each != slot]

    def _retire(self, slot: Slot, reason: str) -> None:
        self.slots.remove(slot)


def _kind_of(job: Job) -> object:
    spec = job.spec
    return spec.method, str(spec.settings), spec.data_fingerprint, spec.recipe
