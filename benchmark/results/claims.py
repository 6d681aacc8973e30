"""What commands are doing in a results folder: the runs that they hold, and those they plan."""

import math
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import Timeout
from pydantic import BaseModel, ValidationError

from ..utils.files import atomic_text, remove_drafts
from ..utils.hashing import digest
from ..utils.locks import LEASE_SECONDS, file_lock, has_native_locks

_REPORT_SECONDS = 3
# A run has stalled after this long with no step, and this many times its longest pause so far.
_STALL_SECONDS, _STALL_PAUSES = 60, 3
_ROOM_BYTES, _ROOM_BYTES_AN_EPOCH = 100_000, 60


class Progress(BaseModel):
    host: str = ""
    share: float = 0
    # The share done and the seconds spent since it last started or resumed.
    gained: float = 0
    seconds: float = 0
    # Seconds since its last step, and its longest pause before that.
    idle: float = 0
    longest_pause: float = 0

    @property
    def stalled(self) -> bool:
        return self.idle > max(_STALL_SECONDS, _STALL_PAUSES * self.longest_pause)


class Claim:
    """The right to do one run. It is a lock, so it ends with its process however that ends."""

    def __init__(self, folder: Path, run_id: str) -> None:
        self._stem = folder / "running" / run_id
        self._lock = file_lock(self._file("lock"), timeout=0)
        self.checkpoint = checkpoint_file(folder, run_id)
        self._reported = time.monotonic()
        self._first: tuple[float, float] | None = None
        self._activity, self._active_at, self._longest_pause = 0.0, 0.0, 0.0

    def _file(self, suffix: str) -> Path:
        return Path(f"{self._stem}.{suffix}")

    def take(self) -> bool:
        try:
            self._lock.acquire()
        except Timeout:
            return False
        self._active_at = time.monotonic()
        return True

    def reserve_room(self, epochs: int) -> None:
        """Write a placeholder, so that a disk that fills meanwhile has room for the record."""
        self._file("room").write_bytes(bytes(_ROOM_BYTES + _ROOM_BYTES_AN_EPOCH * epochs))

    def free_room(self) -> None:
        with suppress(OSError):
            self._file("room").unlink()

    def report(self, share: float, activity: float) -> None:
        """`activity` is any number that changes while the run works, such as its steps."""
        now = time.monotonic()
        if activity != self._activity:
            pause = now - self._active_at if self._activity else 0  # Starting up is no pause.
            self._activity, self._active_at = activity, now
            self._longest_pause = max(self._longest_pause, pause)
        self._first = self._first or ((now, share) if share else None)
        if now < self._reported + _REPORT_SECONDS:
            return
        self._reported = now
        since, start = self._first or (now, share)
        progress = Progress(
            host=socket.gethostname(),
            share=share,
            gained=share - start,
            seconds=now - since,
            idle=now - self._active_at,
            longest_pause=self._longest_pause,
        )
        with suppress(OSError):
            self._file("json").write_text(progress.model_dump_json())

    def progress(self) -> Progress:
        try:
            progress = Progress.model_validate_json(self._file("json").read_bytes())
            # The command itself may hang, and then writes nothing.
            progress.idle += max(0, time.time() - self._file("json").stat().st_mtime)
            return progress
        except OSError, ValidationError:  # Not written yet, or being written.
            return Progress()

    def release(self, ended: bool) -> None:
        """If the run has `ended` for good, its checkpoint and the lock's file are deleted too."""
        self.free_room()
        with suppress(OSError):
            self._file("json").unlink(missing_ok=True)
            if ended:
                self.checkpoint.unlink(missing_ok=True)
                remove_drafts(self.checkpoint)
                self._file("lock").unlink(missing_ok=True)
        self._lock.release()

    def is_held(self) -> bool:
        """Whether another command holds it."""
        try:
            with self._lock:
                return False
        except Timeout:
            if has_native_locks(self._stem.parent.absolute()):
                return True
        except OSError:
            pass
        # A lease, or a folder that we may only read: go by when its files last changed.
        return min(self._age("json"), self._age("lease")) < LEASE_SECONDS

    def _age(self, suffix: str) -> float:
        try:
            return time.time() - self._file(suffix).stat().st_mtime
        except OSError:
            return math.inf


def checkpoint_file(folder: Path, run_id: str) -> Path:
    return folder / "checkpoints" / f"{run_id}.pt"


def claimed_runs(folder: Path) -> list[str]:
    """The runs that have a lock's file, whether it is held or not."""
    return sorted({e.stem for e in folder.glob("running/*") if e.suffix in (".lock", ".lease")})


class PlannedRun(BaseModel):
    description: str
    cost: float


class PlannedSweep(BaseModel):
    """A command's whole grid, kept until all of it has finished."""

    command: str
    runs: dict[str, PlannedRun]

    def _file(self, folder: Path) -> Path:
        return folder / "sweeps" / f"{digest(sorted(self.runs))}.json"

    def save(self, folder: Path) -> None:
        with atomic_text(self._file(folder)) as file:
            file.write(self.model_dump_json())

    def delete(self, folder: Path) -> None:
        with suppress(OSError):
            self._file(folder).unlink()


def sweeps_in(folder: Path) -> Iterator[PlannedSweep]:
    for file in sorted(folder.glob("sweeps/[!.]*.json")):
        with suppress(OSError, ValidationError):
            yield PlannedSweep.model_validate_json(file.read_bytes())
