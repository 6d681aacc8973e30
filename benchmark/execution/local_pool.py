"""Jobs on the worker processes of this machine."""

import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path
from typing import Self

import joblib

from ..planning.job import Job
from ..planning.plan import Plan
from ..planning.prepared_data import PreparedData
from ..utils.errors import UsageError
from .crashes import Crash
from .debugging import ThisProcess
from .pool import POLL_SECONDS, RETRY, BeforeStart, Pool, Slot
from .worker import Work
from .worker_process import JobProgress, WorkerGroup, WorkerProcess


class LocalPool(Pool):
    """`data` goes by its fingerprint."""

    def __init__(self, workers: WorkerGroup, data: dict[str, PreparedData]) -> None:
        super().__init__()
        self._workers, self._data = workers, data
        self._processes = {
            Slot("this machine", number, str(process.worker.device)): process
            for number, process in workers.processes.items()
        }
        self.slots = list(self._processes)

    @classmethod
    def for_plan(cls, plan: Plan, jobs: list[Job]) -> Self:
        workers = WorkerGroup(
            plan.worker_devices(jobs),
            plan.machine.cores,
            plan.resources.timeout,
            process_class=ThisProcess if plan.resources.debug else WorkerProcess,
        )
        return cls(workers, plan.data)

    def __exit__(self, *_: object) -> None:
        self._workers.close()

    def poll[T](self, work: Work[T], before_start: BeforeStart) -> Iterator[tuple[Job, T | Crash]]:
        while self.waiting and not self._stopping:
            if not (process := self._workers.reserve(self.waiting[0].threads)):
                break
            if job := before_start(self.waiting.popleft()):
                process.submit(process.worker.call, work, job, self._data_file(job))
                self._started(next(e for e in self.slots if self._processes[e] is process), job)
            else:
                self._workers.release(process.worker.number)

        slots = {self._processes[slot].future: slot for slot in self.running}
        if not slots:
            time.sleep(POLL_SECONDS)
        for future in wait(slots, POLL_SECONDS, FIRST_COMPLETED).done:
            slot = slots[future]
            job = self.running[slot]
            self._workers.release(slot.number)
            if (outcome := self._judge(slot, self._processes[slot].outcome())) is RETRY:
                self.waiting.appendleft(job)
            else:
                yield job, outcome

    def progress_in(self, slot: Slot) -> JobProgress:
        return self._processes[slot].progress

    def stop(self) -> None:
        super().stop()
        for slot in self.running:
            self._processes[slot].stop()

    def _retire(self, slot: Slot, reason: str) -> None:
        if self.slots == [slot]:
            raise OSError(
                f"No worker can start on {slot.device}: {reason.rstrip('.')}. Finished runs are "
                "kept. Free the device or choose others with --devices, then repeat the command."
            )
        super()._retire(slot, reason)
        self._workers.remove(slot.number)

    def _data_file(self, job: Job) -> Path:
        fingerprint, scratch = job.spec.data_fingerprint, self._workers.scratch
        if not (file := scratch / f"{fingerprint}.joblib").exists():
            try:
                joblib.dump(self._data[fingerprint], file)
            except OSError as error:
                raise UsageError(
                    f"Cannot put the data in {scratch.parent} for the workers: "
                    f"{error.strerror}. Make room, or name another folder in TMPDIR."
                ) from None
        return file
