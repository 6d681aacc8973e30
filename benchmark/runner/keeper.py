"""A run's checkpoint file: read at its start, and written by time, on a failure and at a stop."""

import logging
import threading
import time
from pathlib import Path
from typing import Any, Self

from dat_bench.runner.worker import LAST_ACTS
from dat_bench.store.checkpoints import decode, encode
from dat_bench.store.files import replacing_bytes
from dat_bench.store.record import Record
from dat_bench.training.journal import MAIN, Journal

log = logging.getLogger(__name__)


class Keeper:
    """It writes from a thread of its own, so a long epoch delays nothing."""

    def __init__(self, path: Path | None, every: float, record: Record) -> None:
        self._path, self._every, self._record = path, every, record
        saved: dict[str, Any] = {"entries": {}, "curves": {}, "seconds": 0.0}
        if path and path.is_file():
            saved = decode(path.read_bytes())
            record.environment["resumed"] = True
        record.curves = saved["curves"]
        self.journal = Journal.kept(saved["entries"]) if path else Journal()
        self._written = dict(saved["entries"])
        self._origin = time.perf_counter() - saved["seconds"]
        self._lock, self._ended = threading.Lock(), threading.Event()

    @property
    def seconds(self) -> float:
        """Of training, before a stop and since."""
        return round(time.perf_counter() - self._origin, 3)

    def __enter__(self) -> Self:
        LAST_ACTS.append(self.write)
        threading.Thread(target=self._write_by_time, daemon=True).start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.write()
        with self._lock:
            self._ended.set()
        LAST_ACTS.remove(self.write)

    def _write_by_time(self) -> None:
        while not self._ended.wait(self._every):
            self.write()

    def write(self) -> None:
        with self._lock:
            entries = dict(self.journal.entries)
            fresh = [each for name, each in entries.items() if each is not self._written.get(name)]
            if self._path is None or self._ended.is_set() or not fresh:
                return
            epochs = entries.get(MAIN, {}).get("epochs", 0)
            content = {
                "entries": entries,
                "curves": {name: each[:epochs] for name, each in dict(self._record.curves).items()},
                "seconds": max(each["at"] for each in fresh) - self._origin,
            }
            try:
                with replacing_bytes(self._path) as file:
                    file.write(encode(content))
                self._written = entries
            except OSError as error:
                log.warning(
                    "No checkpoint in %s: %s. The run goes on.", self._path.parent, error.strerror
                )
