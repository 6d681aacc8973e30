"""Seats on the workers of a Dask cluster, which may come and go."""

import logging
import pickle
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cloudpickle

from dat_bench.cluster.host import VISIT_SECONDS, News, Order, leave, visit
from dat_bench.cluster.link import Link
from dat_bench.errors import one_line
from dat_bench.plugins import ADDED
from dat_bench.runner.crashes import Crash
from dat_bench.runner.experiment import Resources
from dat_bench.runner.fingerprint import users_files
from dat_bench.runner.job import Job
from dat_bench.runner.pool import UNFINISHED, Host, Pool, Seat, Work
from dat_bench.runner.process import Advance
from dat_bench.store.files import replacing_bytes

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5


class _RemoteSeat:
    future: "Future[Any]"

    def __init__(self, pool: "ClusterPool", host: Host, slot: int, device: str) -> None:
        self.host, self.device, self._pool, self._slot = host, device, pool, slot
        self.advance = Advance()
        self._dismissed = False

    def start(self, work: Work[Any], job: Job) -> None:
        self._checkpoint, self.advance = job.checkpoint, Advance()
        self._visit(self._pool.order(work, job, self.device))

    def _visit(self, order: Order | None = None) -> None:
        arguments = (self._pool.command, self._slot, order, self._dismissed)
        self.future = self._pool.link.call(self.host.name, visit, *arguments)

    def outcome(self) -> Any:
        if error := self.future.exception():
            lost = isinstance(error, ConnectionError) or "distributed" in type(error).__module__
            return Crash(one_line(error), "stopped" if lost else "untrusted")
        news: News = self.future.result()
        self.advance = news.advance
        if news.checkpoint and self._checkpoint:
            with suppress(OSError), replacing_bytes(self._checkpoint) as file:
                file.write(news.checkpoint)
        if news.ended:
            return news.outcome
        self._visit()
        return UNFINISHED

    def dismiss(self) -> None:
        self._dismissed = True

    def close(self) -> None:
        """The pool leaves each host once, for all its seats."""


class ClusterPool(Pool):
    def __init__(self, resources: Resources, jobs: list[Job]) -> None:
        super().__init__()
        self.link, self.command = Link(resources), uuid.uuid4().hex
        self._resources = resources
        self._backbones = {job.spec.recipe.network for job in jobs}
        code = [*{job.method for job in jobs}, *ADDED.values()]
        self._modules = {name: file for each in code for name, file in users_files(each).items()}
        self._plugins = sorted({each.__module__ for each in ADDED.values()} - {"__main__"})
        self._seated: dict[str, Host] = {}
        self._next_refresh = 0.0
        self._wants_cards = False

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # If the cluster has gone, its hosts tidy up by themselves.
            wait(
                [self.link.call(each, leave, self.command) for each in self._seated],
                3 * VISIT_SECONDS,
            )
        self.link.close()

    def order(self, work: Work[Any], job: Job, device: str) -> Order:
        resumed = job.checkpoint and job.checkpoint.is_file() and job.checkpoint.read_bytes()
        packed = cloudpickle.dumps((work, replace(job, checkpoint=None)))
        return Order(
            device,
            pickle.dumps((self._plugins, packed)),
            self._modules,
            resumed or None,
            self._resources.data_dir,
            self.link.code,
            self._resources.timeout,
        )

    def collect(self) -> Iterator[tuple[Job, Any]]:
        if time.monotonic() >= self._next_refresh:
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS
            self.link.refresh()
            self._follow_hosts()
        yield from super().collect()

    def _follow_hosts(self) -> None:
        hosts = self.link.hosts
        self._wants_cards |= any(not each.machine.on_cpu for each in hosts.values())
        for name in [
            name for name, each in hosts.items() if self._wants_cards and each.machine.on_cpu
        ]:
            self.link.bar(name, "it has no GPU, and others have; --devices cpu uses CPUs")
        self._seats = [each for each in self._seats if hosts.get(each.host.name) is each.host]
        if self.link.is_surveying() and not self._seated:
            return  # The first answer may come from the one worker that has no GPU.
        for name, host in hosts.items():
            if self._seated.get(name) is not host:
                self._seated[name] = host
                machine = replace(host.machine, cores=host.cores)
                devices = machine.slots(self._backbones, self._resources.jobs)
                self._seats += [_RemoteSeat(self, host, *each) for each in enumerate(devices)]

    def _retire(self, seat: Seat, reason: str) -> None:
        super()._retire(seat, reason)
        if not any(each.host is seat.host for each in self._seats):
            self.link.bar(seat.host.name, reason)

    def _after(self, seat: Seat, job: Job, crash: Crash) -> Crash:
        if crash.kind not in ("untrusted", "input"):
            return super()._after(seat, job, crash)
        self.link.bar(seat.host.name, crash.reason)
        self._follow_hosts()
        return Crash(crash.reason, "again")
