"""What runs on a Dask worker. Each run goes to a child process, the same as a local worker.

Only the children unpack jobs, so no plugin's code enters the Dask worker itself.
"""

import math
import multiprocessing
import pickle
import threading
import time
import uuid
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from distributed import Event, Queue, Reschedule, get_worker, secede
from distributed.utils import sync

from ..config.experiment import Resources
from ..planning.code_hashes import package_fingerprint
from ..planning.devices import Machine, find_machine
from .crashes import Mismatch
from .pool import Slot
from .remote_job import run_remote_job
from .worker_process import JobProgress, WorkerGroup, WorkerProcess

STATUS_SECONDS = 2
_REPLY_SECONDS = 20
# A session with no run for this long is closed, since its command may have died.
_IDLE_SECONDS = 30
# As this process loaded it.
_LOADED_CODE = package_fingerprint()


@dataclass(frozen=True)
class Session:
    """One command's use of the cluster. `name` also names its queue, stop event and resource."""

    name: str
    resources: Resources
    # Whether the grid has light backbones (False), heavy ones (True) or both.
    heavy: set[bool]
    # The modules that register plugins, and the user's source files by path.
    plugins: list[str]
    files: dict[str, bytes]


class Host(NamedTuple):
    """A Dask worker's machine, and the cores of it that the worker may use."""

    machine: Machine
    cores: int

    def worker_devices(self, session: Session) -> list[str]:
        machine = replace(self.machine, cores=self.cores)
        return machine.worker_devices(session.heavy, session.resources.jobs)


class Request(NamedTuple):
    """To the command: a task has a slot, and asks whether to start."""

    key: str
    attempt: str
    slot: Slot


class Reply(NamedTuple):
    attempt: str
    answer: Literal["start", "skip", "retire"]
    checkpoint: bytes | None = None


class Status(NamedTuple):
    """To the command: how a run goes. `checkpoint` is there if it is new."""

    attempt: str
    progress: JobProgress
    checkpoint: bytes | None
    ended: bool
    outcome: Any


def reply_queue_name(session: Session, slot: Slot) -> str:
    return f"{session.name}-{slot.host}-{slot.number}"


class _OpenSession:
    """A session's processes, files and queues on this worker."""

    def __init__(self, session: Session) -> None:
        # Dask marks its workers as daemons, which may have no children. Ours exit with it.
        multiprocessing.current_process().daemon = False
        self.host, self._key = _this_host(session.resources.devices), _key(session)
        devices = self.host.worker_devices(session)
        self.workers = WorkerGroup(devices, self.host.cores, session.resources.timeout)
        for name, source in session.files.items():
            file = self.workers.scratch / "code" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source)
        client, address = get_worker().client, get_worker().address
        self.slots = [Slot(address, *each) for each in enumerate(devices)]
        self.to_command, self.stop = Queue(session.name, client), Event(session.name, client)
        self.replies = [Queue(reply_queue_name(session, each), client) for each in self.slots]
        self.used_at, self._closed = time.monotonic(), threading.Event()
        threading.Thread(target=self._close_when_idle, daemon=True).start()

    def _close_when_idle(self) -> None:
        while not self._closed.wait(1):
            with _lock:
                if not self.workers.busy and time.monotonic() > self.used_at + _IDLE_SECONDS:
                    self.close()

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            del _sessions[self._key]
            self.workers.close()
            for queue in (self.to_command, *self.replies):
                queue.close()


_sessions: dict[tuple[str, str], _OpenSession] = {}
_lock = threading.Lock()


def _key(session: Session) -> tuple[str, str]:
    return session.name, get_worker().address  # One process may hold several Dask workers.


def survey(devices: list[str], code: str) -> Host:
    if code != _LOADED_CODE:
        raise Mismatch("its dat-bench has other code; install the same and restart it")
    return _this_host(devices)


def _this_host(devices: list[str]) -> Host:
    machine, state = find_machine(devices), get_worker().state
    if not machine.on_cpu and (declared := state.total_resources.get("GPU")) is not None:
        machine = replace(machine, devices=machine.devices[: math.ceil(declared)] or ["cpu"])
    machine = replace(machine, precision=machine.best_precision())
    return Host(machine, min(state.nthreads, machine.cores))


def declare_resources(session: Session, slots: int, on_gpu: bool) -> None:
    """The session's own resource counts slots. `GPU` is added unless the worker came with it."""
    worker, amounts = get_worker(), {session.name: slots}
    if on_gpu and "GPU" not in worker.state.total_resources:
        amounts["GPU"] = torch.cuda.device_count()
    sync(worker.loop, worker.set_resources, **amounts)


def close_session(session: Session) -> None:
    with _lock:
        if opened := _sessions.get(_key(session)):
            opened.close()
    declare_resources(session, 0, on_gpu=False)


def run_task(session: Session, heavy: bool, packed_job: bytes) -> None:
    """One run. Its outcome is sent to the command, so that it cannot be lost with this worker."""
    while not _is_cancelled():
        with _lock:
            if (opened := _sessions.get(_key(session))) is None:
                opened = _sessions[_key(session)] = _OpenSession(session)
            threads = opened.host.machine.threads(heavy)
            process = opened.workers.reserve(threads)
        if process is None:  # Runs with several threads have taken the cores.
            time.sleep(0.1)
            continue
        try:
            _run_in(process, session, opened, packed_job, threads)
            return
        finally:
            with _lock:
                opened.workers.release(process.worker.number)
                opened.used_at = time.monotonic()


def _is_cancelled() -> bool:
    """The scheduler cancels the tasks of a command that has died."""
    worker = get_worker()
    return bool(worker.state.tasks[worker.get_current_task()].state == "cancelled")


def _run_in(
    process: WorkerProcess, session: Session, opened: _OpenSession, packed_job: bytes, threads: int
) -> None:
    number = process.worker.number
    reply = _ask_to_start(opened, number)
    if reply.answer == "retire":
        with _lock:
            opened.workers.remove(number)
            declare_resources(session, len(opened.workers.processes), on_gpu=False)
        raise Reschedule
    if reply.answer == "skip":
        return
    if len(opened.slots) > get_worker().state.nthreads:
        secede()  # Otherwise Dask's threads would limit the runs, and this one only waits.
    checkpoint = opened.workers.scratch / f"checkpoint-{number}.pt"
    checkpoint.unlink(missing_ok=True)
    if reply.checkpoint:
        checkpoint.write_bytes(reply.checkpoint)
    sent, ended = _modified_at(checkpoint), False
    changes = {"threads": threads, "checkpoint": checkpoint}
    needs = (session.plugins, _LOADED_CODE, session.resources.data_dir)
    process.submit(run_remote_job, process.worker, packed_job, *needs, changes)
    try:
        while not ended:
            ended = bool(wait([process.future], STATUS_SECONDS).done)
            outcome, content = process.outcome() if ended else None, None
            if _is_cancelled():
                return
            modified = _modified_at(checkpoint)
            if modified not in (None, sent) and not getattr(outcome, "is_final", False):
                sent, content = modified, checkpoint.read_bytes()
            status = Status(reply.attempt, process.progress, content, ended, outcome)
            opened.to_command.put(pickle.dumps(status))
            if not ended and opened.stop.is_set():
                process.stop()
    finally:
        if not ended:
            process.kill()


def _ask_to_start(opened: _OpenSession, number: int) -> Reply:
    """The command claims the run only now, and replies with its latest checkpoint."""
    key = str(get_worker().get_current_task())
    request = Request(key, uuid.uuid4().hex, opened.slots[number])
    opened.to_command.put(pickle.dumps(request))
    while not _is_cancelled():
        with suppress(TimeoutError):
            reply: Reply = pickle.loads(opened.replies[number].get(_REPLY_SECONDS))
            if reply.attempt == request.attempt:
                return reply
    return Reply(request.attempt, "skip")


def _modified_at(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None
