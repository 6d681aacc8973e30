"""Jobs on a Dask cluster. Each is a future: Dask places it, and retries it if its worker goes."""

import logging
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
from distributed import Event, Future, KilledWorker, Queue

from ..planning.code_hashes import users_files
from ..planning.devices import runs_per_gpu
from ..planning.job import Job
from ..planning.plan import Plan
from ..plugins import ADDED
from ..utils.errors import one_line
from ..utils.files import atomic_bytes
from . import dask_tasks
from .crashes import Cause, Crash
from .dask_connection import Connection
from .dask_tasks import Reply, Request, Session, Status
from .pool import POLL_SECONDS, RETRY, BeforeStart, Pool, Slot
from .worker import Work
from .worker_process import JobProgress

log = logging.getLogger(__name__)

_REFRESH_SECONDS, _IDLE_SECONDS = 0.5, 2
# The wait, in seconds, while runs cannot start until a worker is ready.
_SOON = 0.05
# The scheduler holds this many runs for each thread of the cluster, and at least the second
# number. That is enough for adaptive scaling to grow, and spares it the whole of a large grid.
_FUTURES_A_THREAD, _FEWEST_FUTURES = 4, 64
# For errors in a task itself, such as a broken connection. A run's own errors are its outcome.
_TASK_RETRIES = 2


@dataclass
class _Attempt:
    key: str
    name: str
    progress: JobProgress = JobProgress()  # noqa: RUF009 - it is a tuple


class DaskPool(Pool):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        code = [*{job.method for job in plan.pending}, *ADDED.values()]
        self._session = Session(
            name=f"dat-bench-{uuid.uuid4().hex[:12]}",
            resources=plan.resources,
            heavy={job.backbone.heavy for job in plan.pending},
            plugins=sorted({each.__module__ for each in ADDED.values()} - {"__main__"}),
            files={name: file for each in code for name, file in users_files(each).items()},
        )
        self._on_gpu = not plan.machine.on_cpu
        self._connection = Connection(plan.resources)
        self._inbox = Queue(self._session.name, self._connection.client)
        self._stop = Event(self._session.name, self._connection.client)
        self._replies: dict[Slot, Queue] = {}
        # Requests, statuses and futures that are done, in the order of their arrival.
        self._events: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        # Both are by key. A job is queued from its submission until it starts.
        self._futures: dict[str, Future[Any]] = {}
        self._queued: dict[str, Job] = {}
        self._attempts: dict[Slot, _Attempt] = {}
        # By worker, the task that declares its resources.
        self._declarations: dict[str, Future[Any]] = {}
        self._idle_since: dict[Slot, float] = {}
        self._next_refresh = 0.0

    def __exit__(self, *_: object) -> None:
        connection = self._connection
        with suppress(Exception):  # If the scheduler has gone, the workers tidy up by themselves.
            self._cancel(list(self._futures))
            closing = [
                connection.submit_to(worker, dask_tasks.close_session, self._session)
                for worker in self._declarations
            ]
            self._inbox.put(b"")
            for queue in (self._inbox, *self._replies.values()):
                queue.close()
            self._stop.clear()
            for each in closing:
                each.result(3 * dask_tasks.STATUS_SECONDS)
        connection.client.close()

    @property
    def has_work(self) -> bool:
        return super().has_work or bool(self._queued)

    def progress_in(self, slot: Slot) -> JobProgress:
        return self._attempts[slot].progress

    def stop(self) -> None:
        super().stop()
        with suppress(Exception):  # The next poll says if the scheduler has gone.
            self._withdraw(list(self._queued))
            self._stop.set()

    def poll[T](self, work: Work[T], before_start: BeforeStart) -> Iterator[tuple[Job, T | Crash]]:
        threads = sum(each.cores for each in self._connection.hosts.values())
        room = max(_FEWEST_FUTURES, _FUTURES_A_THREAD * threads) - len(self._futures)
        if self._ready_workers() and not self._stopping:
            for _ in range(min(room, len(self.waiting))):
                self._submit(work, self.waiting.popleft())
        events = []
        with suppress(Empty):
            events.append(self._events.get(timeout=POLL_SECONDS if self._futures else _SOON))
        for event in events + [self._events.get() for _ in range(self._events.qsize())]:
            if isinstance(event, Request):
                yield from self._answer(event, before_start)
            elif isinstance(event, Status):
                yield from self._note_status(event)
            else:
                yield from self._task_ended(event)
        if time.monotonic() >= self._next_refresh:
            yield from self._follow_workers()
            self._fill_idle_slots(work)
            wait_for = _SOON if self._connection.surveys else _REFRESH_SECONDS
            self._next_refresh = time.monotonic() + wait_for

    def _listen(self) -> None:
        with suppress(BaseException):  # The client was closed, or has lost the scheduler.
            while message := self._inbox.get():
                self._events.put(pickle.loads(message))

    def _submit(self, work: Work[Any], job: Job, worker: str | None = None) -> None:
        needs: dict[str, float] = {self._session.name: 1}
        if self._on_gpu:
            sharing = self._session.resources.jobs or runs_per_gpu(self._session.heavy)
            needs["GPU"] = (1024 // sharing) / 1024  # Such shares add up with no rounding.
        future = self._connection.submit(
            dask_tasks.run_task,
            self._session,
            job.backbone.heavy,
            cloudpickle.dumps((work, replace(job, checkpoint=None))),
            name=f"{job.spec.method}-{job.spec.run_id}",
            resources=needs,
            retries=_TASK_RETRIES,
            priority=-1 / job.cost,  # The longest run first, but after the tasks of `submit_to`.
            workers=worker and [worker],
        )
        key = str(future.key)
        self._futures[key], self._queued[key] = future, job
        future.add_done_callback(self._events.put)

    def _withdraw(self, keys: list[str]) -> list[Job]:
        """Take back jobs that have not started."""
        self._cancel(keys)
        return [self._queued.pop(key) for key in keys]

    def _cancel(self, keys: list[str]) -> None:
        if futures := [self._futures.pop(key) for key in keys if key in self._futures]:
            self._connection.client.cancel(futures)

    def _answer(self, request: Request, before_start: BeforeStart) -> Iterator[tuple[Job, Any]]:
        key, slot = request.key, request.slot
        # Dask may notice the loss of a worker, and start the task again, before we do.
        stale = [each for each in self.running if each == slot or self._attempts[each].key == key]
        yield from self._lose(stale)
        reply = Reply(request.attempt, "skip" if slot in self.slots else "retire")
        job = self._queued.pop(key, None) if slot in self.slots else None
        if job and (job := before_start(job)):
            self._attempts[slot] = _Attempt(key, request.attempt)
            self._started(slot, job)
            self._idle_since.pop(slot, None)
            file = job.checkpoint
            saved = file.read_bytes() if file and file.is_file() else None
            reply = Reply(request.attempt, "start", saved)
        if slot not in self._replies:
            name = dask_tasks.reply_queue_name(self._session, slot)
            self._replies[slot] = Queue(name, self._connection.client)
        self._replies[slot].put(pickle.dumps(reply))

    def _note_status(self, status: Status) -> Iterator[tuple[Job, Any]]:
        slot = next((e for e in self.running if self._attempts[e].name == status.attempt), None)
        if slot is None:  # It comes from a worker that was given up for lost.
            return
        job, outcome = self.running[slot], status.outcome
        self._attempts[slot].progress = status.progress
        if status.checkpoint and job.checkpoint:
            with suppress(OSError), atomic_bytes(job.checkpoint) as file:
                file.write(status.checkpoint)
        if not status.ended:
            return
        # The command itself has read the same input, so bad input is the worker's fault too.
        if isinstance(outcome, Crash) and outcome.cause in (Cause.MISMATCH, Cause.BAD_INPUT):
            self._reject(slot.host, outcome.reason)
            outcome = replace(outcome, cause=Cause.NOT_STARTED)
        if (outcome := self._judge(slot, outcome)) is RETRY:
            self.waiting.appendleft(job)
        else:
            yield job, outcome

    def _task_ended(self, future: Future[Any]) -> Iterator[tuple[Job, Any]]:
        """A task that returned has sent its outcome, though that may still be on its way."""
        key, status = str(future.key), future.status
        if self._futures.pop(key, None) is None:
            return
        # KilledWorker also hits tasks that only waited on lost workers, so it fails no run.
        if status == "error" and not isinstance(error := future.exception(), KilledWorker):
            raise OSError(f"A Dask task failed: {one_line(error)}. Finished runs are kept.")
        if status in ("error", "cancelled"):
            yield from self._lose([e for e in self.running if self._attempts[e].key == key])
        if key in self._queued:
            self.waiting.appendleft(self._queued.pop(key))

    def _lose(self, slots: list[Slot]) -> Iterator[tuple[Job, Any]]:
        """Dask starts these tasks again by itself, unless they have had their tries."""
        for slot in slots:
            key, job = self._attempts[slot].key, self.running[slot]
            log.warning("Worker %s has gone, while it ran %s.", slot.host, job.description)
            outcome = self._judge(slot, Crash(f"worker {slot.host} has gone", Cause.STOPPED))
            if outcome is not RETRY:
                self._cancel([key])
                yield job, outcome
            elif key in self._futures:
                self._queued[key] = job
            else:
                self.waiting.appendleft(job)

    def _follow_workers(self) -> Iterator[tuple[Job, Any]]:
        connection = self._connection
        present = connection.refresh()
        self._declarations = {k: v for k, v in self._declarations.items() if k in present}
        self.slots = [each for each in self.slots if each.host in present]
        yield from self._lose([each for each in self.running if each.host not in present])
        if not self._ready_workers():
            # Dask would not give these to a worker that declares its resources after joining.
            self.waiting.extendleft(reversed(self._withdraw(list(self._queued))))
        self._on_gpu |= any(not each.machine.on_cpu for each in connection.hosts.values())
        for worker, host in list(connection.hosts.items()):
            if self._on_gpu and host.machine.on_cpu:
                self._reject(worker, "it has no GPU, and others have; --devices cpu uses CPUs")
            elif worker not in self._declarations:
                devices = host.worker_devices(self._session)
                self.slots += [Slot(worker, *each) for each in enumerate(devices)]
                self._declarations[worker] = connection.submit_to(
                    worker, dask_tasks.declare_resources, self._session, len(devices), self._on_gpu
                )

    def _ready_workers(self) -> set[str]:
        hosts = self._connection.hosts
        return {name for name, each in self._declarations.items() if each.done() and name in hosts}

    def _fill_idle_slots(self, work: Work[Any]) -> None:
        """Send a queued job to each slot that stays idle.

        Dask moves tasks only from a worker that has more of them than threads, and a worker
        with a GPU has more threads than slots.
        """
        now, ready = time.monotonic(), self._ready_workers()
        free = (each for each in self.slots if each not in self.running and each.host in ready)
        self._idle_since = {each: self._idle_since.get(each, now) for each in free}
        idle = [each for each, since in self._idle_since.items() if now > since + _IDLE_SECONDS]
        idle.sort(key=self._idle_since.__getitem__)
        # More are taken back than can start, since they may be stuck on a retired worker.
        stuck = list(self._queued)[: max(len(idle), _FEWEST_FUTURES)] if idle else []
        self.waiting.extendleft(reversed(self._withdraw(stuck)))
        for slot in idle[: len(stuck)]:
            self._submit(work, self.waiting.popleft(), slot.host)
            self._idle_since[slot] = now

    def _reject(self, worker: str, reason: str) -> None:
        self._connection.reject(worker, reason)
        self.slots = [each for each in self.slots if each.host != worker]

    def _retire(self, slot: Slot, reason: str) -> None:
        super()._retire(slot, reason)
        if not any(each.host == slot.host for each in self.slots):
            self._reject(slot.host, reason)
