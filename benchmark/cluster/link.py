"""The command's connection to a Dask scheduler, and the workers that it finds there."""

import json
import logging
import pickle
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dat_bench.cluster import host
from dat_bench.errors import UsageError, as_reason, one_line
from dat_bench.runner.devices import Machine
from dat_bench.runner.experiment import Resources
from dat_bench.runner.fingerprint import package_fingerprint
from dat_bench.runner.pool import Host

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Call:
    """Unpickling makes the call. So the scheduler sees only bytes, and needs no dat-bench."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def _address_in(scheduler_file: str) -> str:
    """A scheduler that has just started gets a moment to write it. Dask would wait for ever."""
    path, deadline = Path(scheduler_file).expanduser(), time.monotonic() + _CONNECT_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if path.read_bytes().rstrip().endswith(b"}"):
                break
        time.sleep(0.1)
    return str(json.loads(path.read_bytes())["address"])


class Link:
    def __init__(self, resources: Resources) -> None:
        if find_spec("distributed") is None:
            raise UsageError("--cluster needs Dask: pip install 'dask[distributed]'")
        from distributed import Client

        self._address, self._devices = str(resources.cluster), resources.devices
        self.code = package_fingerprint()
        self.hosts: dict[str, Host] = {}
        self._surveys: dict[str, Future[Any]] = {}
        self._barred: set[str] = set()
        self._calls: dict[Future[Any], tuple[str, Any]] = {}
        self._said_waiting = False
        try:
            address = (
                _address_in(self._address) if self._address.endswith(".json") else self._address
            )
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(
                f"Cannot reach a Dask scheduler at {self._address} ({one_line(error)}). Start one "
                "with `dask scheduler`, and give the address that it prints."
            ) from None

    def close(self) -> None:
        self._client.close()

    def call(self, worker: str, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        """If the worker goes meanwhile, the future is done with an error."""
        packed = pickle.dumps(_Call(function, arguments))
        remote = self._client.submit(pickle.loads, packed, workers=[worker], pure=False)
        future: Future[Any] = Future()
        self._calls[future] = worker, remote

        def settle(_: object) -> None:
            try:
                result = remote.result(_CONNECT_SECONDS * 6)
            except BaseException as error:  # Dask's CancelledError is no Exception.
                if self._calls.pop(future, None):
                    future.set_exception(error)
            else:
                if self._calls.pop(future, None):
                    future.set_result(result)

        remote.add_done_callback(settle)
        return future

    def bar(self, worker: str, reason: str) -> None:
        if worker not in self._barred:
            log.warning("Worker %s is not used: %s.", worker, reason.rstrip("."))
        self._barred.add(worker)
        self.hosts.pop(worker, None)

    def refresh(self) -> None:
        """Bring `hosts` up to date with the workers that have come and gone."""
        try:
            present: dict[str, int] = self._client.nthreads()
        except Exception as error:  # Dask raises several kinds, one a bare Exception.
            self._drop_calls(set())
            raise OSError(
                f"Lost the scheduler at {self._address} ({one_line(error)[:100]}). Finished runs "
                "are kept; start it again, then repeat the command."
            ) from None
        self._drop_calls(set(present))
        for gone in self.hosts.keys() - present:
            log.warning("Worker %s has gone. Its runs go to the others.", gone)
            del self.hosts[gone]
        self._barred &= present.keys()
        for worker in present.keys() - self.hosts.keys() - self._barred - self._surveys.keys():
            self._surveys[worker] = self.call(worker, host.survey, self._devices)
        for worker, survey in list(self._surveys.items()):
            if survey.done():
                del self._surveys[worker]
                if worker in present:
                    self._admit(worker, survey, present[worker])
        if not (self.hosts or self._surveys):
            if present:
                raise UsageError("No worker of the cluster can be used, for the reasons above.")
            if not self._said_waiting:
                log.warning("Waiting for workers to join %s.", self._address)
        self._said_waiting = not present

    def _drop_calls(self, present: set[str]) -> None:
        for future, (worker, _) in list(self._calls.items()):
            if worker not in present and self._calls.pop(future, None) is not None:
                future.set_exception(ConnectionError(f"{worker} has gone"))

    def _admit(self, worker: str, survey: "Future[Any]", threads: int) -> None:
        if error := survey.exception():
            self.bar(worker, as_reason(error))
            return
        code, machine = survey.result()
        if code != self.code:
            self.bar(worker, "its dat-bench has other code; install the same and restart it")
        else:
            self.hosts[worker] = Host(worker, machine, min(threads, machine.cores))

    def is_surveying(self) -> bool:
        return bool(self._surveys)


def cluster_machine(resources: Resources) -> Machine:
    """A machine that stands for the cluster in planning. It waits for the first workers."""
    link = Link(resources)
    try:
        while not link.hosts or link.is_surveying():
            time.sleep(0.1)
            link.refresh()
    finally:
        link.close()
    machines = [each.machine for each in link.hosts.values()]
    used = [each for each in machines if not each.on_cpu] or machines
    # bfloat16 only if all of them have it.
    return replace(used[0], precision=max(each.best_precision() for each in used))
