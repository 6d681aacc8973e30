"""What happens inside a Dask worker. Jobs stay packed here, so no plugin enters this process.

A command visits each of its seats every few seconds. One that stays away has died, and its
processes and files go.
"""

import importlib
import multiprocessing
import pickle
import sys
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import joblib
import torch

from dat_bench.errors import as_reason
from dat_bench.runner.crashes import Crash, Untrusted
from dat_bench.runner.devices import Machine, find_machine
from dat_bench.runner.fingerprint import backbone_code, package_fingerprint
from dat_bench.runner.job import Job
from dat_bench.runner.material import reopened
from dat_bench.runner.process import Advance, Process
from dat_bench.runner.worker import ENVIRONMENT, Worker
from dat_bench.store.locks import file_lock

VISIT_SECONDS = 2
_ABANDONED_SECONDS = 60
# As this process loaded it. Its children import the files anew, and are checked again.
_LOADED_CODE = package_fingerprint()


@dataclass(frozen=True)
class Order:
    """A job for a seat. `modules` is the source of the user's code, by path."""

    device: str
    packed: bytes
    modules: dict[str, bytes]
    checkpoint: bytes | None
    data_dir: Path | None
    code: str
    timeout: float | None


@dataclass(frozen=True)
class News:
    ended: bool
    outcome: Any = None
    advance: Advance = Advance()  # noqa: RUF009 - a tuple
    # If it has changed since the last visit.
    checkpoint: bytes | None = None


class _Tenancy:
    """One command's processes and files."""

    def __init__(self) -> None:
        self.temporary = tempfile.TemporaryDirectory(
            prefix="dat-bench-", ignore_cleanup_errors=True
        )
        self.scratch = Path(self.temporary.name)
        self.processes: dict[int, Process] = {}
        self.futures: dict[int, Future[Any]] = {}
        self.sent: dict[int, int | None] = {}
        self.visited = time.monotonic()


_tenancies: dict[str, _Tenancy] = {}
_lock = threading.Lock()


def survey(devices: list[str]) -> tuple[str, Machine]:
    machine = find_machine(devices)
    return _LOADED_CODE, replace(machine, precision=machine.best_precision())


def visit(command: str, slot: int, order: Order | None, dismiss: bool) -> News:
    """Start the job if there is an `order`, and wait a little for it to end."""
    with _lock:
        if order:
            _start(command, slot, order)
        tenancy = _tenancies.get(command)
    if tenancy is None or slot not in tenancy.futures:
        return News(True, Crash("the worker has forgotten the run", "stopped"))
    tenancy.visited = time.monotonic()
    process, future = tenancy.processes[slot], tenancy.futures[slot]
    if dismiss:
        process.dismiss()
    ended = bool(wait([future], VISIT_SECONDS).done)
    outcome = process.outcome(future) if ended else None
    file, checkpoint = _checkpoint(tenancy.scratch, slot), None
    if not getattr(outcome, "is_final", False) and _stamp(file) not in (None, tenancy.sent[slot]):
        tenancy.sent[slot], checkpoint = _stamp(file), file.read_bytes()
    return News(ended, outcome, process.advance, checkpoint)


def leave(command: str) -> None:
    with _lock:
        tenancy = _tenancies.pop(command, None)
    if tenancy:
        for process in tenancy.processes.values():
            process.discard()
        tenancy.temporary.cleanup()


def _checkpoint(scratch: Path, slot: int) -> Path:
    return scratch / f"checkpoint-{slot}.pt"


def _stamp(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _start(command: str, slot: int, order: Order) -> None:
    if command not in _tenancies:
        # Dask marks its workers as daemons, which may have no children. Ours end with it.
        multiprocessing.current_process().daemon = False
        _tenancies[command] = _Tenancy()
        for name, source in order.modules.items():
            file = _tenancies[command].scratch / "code" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source)
        threading.Thread(target=_watch, args=[command], daemon=True).start()
    tenancy = _tenancies[command]
    if slot not in tenancy.processes:
        worker = Worker(slot, torch.device(order.device), tenancy.scratch)
        tenancy.processes[slot] = Process(worker, ENVIRONMENT, order.timeout)
    file, process = _checkpoint(tenancy.scratch, slot), tenancy.processes[slot]
    file.unlink(missing_ok=True)
    if order.checkpoint:
        file.write_bytes(order.checkpoint)
    tenancy.sent[slot] = _stamp(file)
    tenancy.futures[slot] = process.submit(_serve, process.worker, replace(order, checkpoint=None))


def _watch(command: str) -> None:
    while (tenancy := _tenancies.get(command)) is not None:
        if time.monotonic() > tenancy.visited + _ABANDONED_SECONDS:
            leave(command)
        time.sleep(1)


def _serve(worker: Worker, order: Order) -> Any:
    """This runs in the child process."""
    if (code := str(worker.scratch / "code")) not in sys.path:
        sys.path.insert(0, code)
    try:
        if order.code != _LOADED_CODE:
            raise Untrusted("its dat-bench changed after it started")
        plugins, packed = pickle.loads(order.packed)
        for module in plugins:
            importlib.import_module(module)
        work, job = pickle.loads(packed)
        material = _checked_material(job, worker.scratch, order.data_dir)
    except Untrusted:
        raise
    except Exception as error:  # Missing data, a missing package, a plugin that fails there.
        raise Untrusted(as_reason(error).rstrip(".")) from None
    return worker.call(
        work, replace(job, checkpoint=_checkpoint(worker.scratch, worker.slot)), material
    )


def _checked_material(job: Job, scratch: Path, data_dir: Path | None) -> Path:
    spec = job.spec
    if not job.has_its_code():
        raise Untrusted(f"it has other code for {spec.method}")
    for package in job.method.requires:
        importlib.import_module(package)
    file = scratch / f"{spec.data_fingerprint}.joblib"
    with file_lock(file.with_suffix(".lock")):
        if not file.exists():
            material = reopened(spec.dataset, job.source, spec.recipe, data_dir)
            if material.dataset.fingerprint != spec.data_fingerprint:
                raise Untrusted(f"its copy of {spec.dataset} differs")
            joblib.dump(material, f"{file}.draft")
            Path(f"{file}.draft").replace(file)
    if job.backbone.heavy and backbone_code(spec.recipe) != spec.backbone_code:
        raise Untrusted(f"it has other code or weights for {spec.recipe.backbone}")
    return file
