"""The command's connection to a Dask scheduler, and the workers there that it can use."""

import json
import logging
import pickle
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from distributed import Client, Future

from ..config.experiment import Resources
from ..planning.code_hashes import package_fingerprint
from ..planning.devices import Machine
from ..utils.errors import UsageError, as_reason, one_line
from .crashes import Mismatch
from .dask_tasks import Host, survey

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Call:
    """Unpickling makes the call. So the scheduler sees only bytes, and needs no dat-bench."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class Connection:
    def __init__(self, resources: Resources) -> None:
        self._address, self._devices = str(resources.cluster), resources.devices
        self.code = package_fingerprint()
        # The usable workers, by address.
        self.hosts: dict[str, Host] = {}
        self.surveys: dict[str, Future[Any]] = {}
        self._rejected: set[str] = set()
        self._demand: Future[Any] | None = None
        try:
            is_file = self._address.endswith(".json")
            address = _address_in(self._address) if is_file else self._address
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(
                f"Cannot reach a Dask scheduler at {self._address} ({one_line(error)}). Start one "
                "with `dask scheduler`, and give the address that it prints."
            ) from None

    def submit(
        self, function: Callable[..., Any], *arguments: Any, name: str = "", **options: Any
    ) -> Future[Any]:
        """The dashboard shows `name`. `options` are those of `Client.submit`."""
        key = f"{name or function.__name__}-{uuid.uuid4().hex}"
        call = pickle.dumps(_Call(function, arguments))
        return self.client.submit(pickle.loads, call, key=key, **options)

    def submit_to(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Ahead of any runs that wait there."""
        return self.submit(function, *arguments, workers=[worker], priority=1)

    def reject(self, worker: str, reason: str) -> None:
        if worker not in self._rejected:
            log.warning("Worker %s is not used: %s.", worker, reason.rstrip("."))
        self._rejected.add(worker)
        self.hosts.pop(worker, None)

    def refresh(self) -> set[str]:
        """Bring `hosts` up to date, and return the addresses of all workers, usable or not."""
        try:
            present = set(self.client.nthreads())
        except Exception as error:  # Dask raises several kinds, one a bare Exception.
            raise OSError(
                f"Lost the scheduler at {self._address} ({one_line(error)[:100]}). Finished runs "
                "are kept; start it again, then repeat the command."
            ) from None
        self.hosts = {name: each for name, each in self.hosts.items() if name in present}
        self.surveys = {name: each for name, each in self.surveys.items() if name in present}
        self._rejected &= present
        for worker in present - self.hosts.keys() - self._rejected - self.surveys.keys():
            self.surveys[worker] = self.submit_to(worker, survey, self._devices, self.code)
        for worker in [name for name, each in self.surveys.items() if each.done()]:
            try:
                self.hosts[worker] = self.surveys.pop(worker).result(_CONNECT_SECONDS)
            except TimeoutError:  # It has gone meanwhile, or is surveyed again.
                continue
            except Exception as error:
                self.reject(worker, as_reason(error).removeprefix(f"{Mismatch.__name__}: "))
        if present and not (self.hosts or self.surveys):
            raise UsageError("No worker of the cluster can be used, for the reasons above.")
        if not present and self._demand is None:
            log.warning("Waiting for workers to join %s.", self._address)
            # An adaptive cluster starts a worker only for a task.
            self._demand = self.submit(time.sleep, 1, name="start-worker")
        self._demand = None if present else self._demand
        return present


def cluster_machine(resources: Resources) -> Machine:
    """A machine that stands for the cluster in planning. It waits for the first workers."""
    connection = Connection(resources)
    with closing(connection.client):
        while not connection.hosts or connection.surveys:
            time.sleep(0.05)
            connection.refresh()
    machines = [each.machine for each in connection.hosts.values()]
    used = [each for each in machines if not each.on_cpu] or machines
    all_native = all(each.best_precision() == "bf16" for each in used)
    return replace(used[0], precision="bf16" if all_native else "fp32")


def _address_in(scheduler_file: str) -> str:
    """A scheduler that has just started gets a moment to write it. Dask would wait for ever."""
    path, deadline = Path(scheduler_file).expanduser(), time.monotonic() + _CONNECT_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if path.read_bytes().rstrip().endswith(b"}"):
                break
        time.sleep(0.1)
    return str(json.loads(path.read_bytes())["address"])
