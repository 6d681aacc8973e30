"""Seats on this machine, each with a worker process."""

import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import joblib
import torch

from dat_bench.errors import UsageError
from dat_bench.runner.devices import Machine
from dat_bench.runner.job import Job
from dat_bench.runner.material import Material
from dat_bench.runner.pool import Host, Pool, Seat, Work
from dat_bench.runner.process import Advance, Process
from dat_bench.runner.worker import ENVIRONMENT, Worker


class _LocalSeat:
    future: "Future[Any]"

    def __init__(self, host: Host, process: Process, shared: Callable[[Job], Path]) -> None:
        self.host, self.device = host, str(process.worker.device)
        self._process, self._shared = process, shared
        self.dismiss, self.close = process.dismiss, process.discard

    @property
    def advance(self) -> Advance:
        return self._process.advance

    def start(self, work: Work[Any], job: Job) -> None:
        self.future = self._process.submit(self._process.worker.call, work, job, self._shared(job))

    def outcome(self) -> Any:
        return self._process.outcome(self.future)


class LocalPool(Pool):
    """`materials` go by their fingerprints. A seat starts its process when it gets a job."""

    def __init__(
        self,
        machine: Machine,
        slots: list[str],
        materials: dict[str, Material],
        environment: dict[str, str] = ENVIRONMENT,
        timeout: float | None = None,
        process: type[Process] = Process,
    ) -> None:
        self._materials = materials
        self._temporary = tempfile.TemporaryDirectory(
            prefix="dat-bench-", ignore_cleanup_errors=True
        )
        self._scratch = Path(self._temporary.name)
        host = Host("this machine", machine, machine.cores)
        workers = (Worker(n, torch.device(each), self._scratch) for n, each in enumerate(slots))
        processes = (process(each, environment, timeout) for each in workers)
        super().__init__(_LocalSeat(host, each, self._shared) for each in processes)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._temporary.cleanup()

    def _retire(self, seat: Seat, reason: str) -> None:
        if self._seats == [seat]:
            raise OSError(
                f"No worker can start on {seat.device}: {reason.rstrip('.')}. Finished runs are "
                "kept. Free the device or choose others with --devices, then repeat the command."
            )
        super()._retire(seat, reason)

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
