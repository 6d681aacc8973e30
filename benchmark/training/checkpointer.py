"""A run's checkpoint file: read at its start, and written at intervals and on a failure."""

import logging
import math
import threading
import time
from pathlib import Path
from typing import Any, Self

from ..results.checkpoints import decode, encode
from ..utils.files import atomic_bytes
from .state import MAIN, TrainingState

log = logging.getLogger(__name__)

# A run that is shorter than this takes no snapshot.
_FIRST_SNAPSHOT_SECONDS = 1.0


class Checkpointer:
    """Inside `with`, it writes from a thread of its own, so a long epoch delays nothing.

    With no `path`, nothing is read or written.
    """

    def __init__(self, path: Path | None = None, every: float = 300) -> None:
        self._path, self._every = path, every
        saved: dict[str, Any] = {"entries": {}, "curves": {}, "seconds": 0.0}
        self.resumed = bool(path and path.is_file())
        if path and self.resumed:
            saved = decode(path.read_bytes())
        # The run's record adds its epochs to these.
        self.curves: dict[str, list[float | None]] = saved["curves"]
        due = time.perf_counter() + _FIRST_SNAPSHOT_SECONDS if path else math.inf
        self.state = TrainingState(saved["entries"], due=due)
        self._written = dict(saved["entries"])
        self._started = time.perf_counter() - saved["seconds"]
        self._lock, self._ended = threading.Lock(), threading.Event()

    @property
    def seconds(self) -> float:
        """The training time so far, with that before any stop."""
        return round(time.perf_counter() - self._started, 3)

    def __enter__(self) -> Self:
        threading.Thread(target=self._write_at_intervals, daemon=True).start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.write()
        with self._lock:
            self._ended.set()

    def _write_at_intervals(self) -> None:
        while not self._ended.wait(self._every):
            self.write()

    def write(self) -> None:
        with self._lock:
            snapshots = dict(self.state.snapshots)
            new = [
                each for stage, each in snapshots.items() if each is not self._written.get(stage)
            ]
            if self._path is None or self._ended.is_set() or not new:
                return
            epochs = snapshots.get(MAIN, {}).get("epochs", 0)
            content = {
                "entries": snapshots,
                "curves": {name: each[:epochs] for name, each in dict(self.curves).items()},
                "seconds": max(each["at"] for each in new) - self._started,
            }
            try:
                with atomic_bytes(self._path) as file:
                    file.write(encode(content))
                self._written = snapshots
            except OSError as error:
                log.warning(
                    "Cannot write a checkpoint to %s: %s. The run goes on.",
                    self._path.parent,
                    error.strerror,
                )
