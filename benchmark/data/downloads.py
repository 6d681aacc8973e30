"""torchvision's data sets: found on disk, or downloaded once."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from dat_bench.errors import UsageError

_SILENCE_SECONDS = 10
# torchvision reports missing, cut-off and garbled files in all of these ways.
_UNREADABLE = (RuntimeError, OSError, ValueError, AssertionError, EOFError, HTTPException)


def read_torchvision(class_name: str, root: Path) -> list[NDArray[Any]]:
    from torchvision import datasets  # A second to import; digits skips it.

    source = getattr(datasets, class_name)
    try:
        return _read(source, root)  # No lock, so that a read-only folder serves.
    except _UNREADABLE:
        pass
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f".{class_name}.lock"), _impatient_sockets():
            return _read(source, root, download=True)
    except _UNREADABLE as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise UsageError(
            f"{class_name} is missing or damaged in {root}, and could not be downloaded "
            f"({cause}). {_instructions(source, root)}, or name another folder with --data-dir "
            "or DAT_BENCH_DATA."
        ) from None


def _read(source: Any, root: Path, download: bool = False) -> list[NDArray[Any]]:
    arrays = []
    for train in (True, False):
        split = source(root, train=train, download=download)
        images, labels = np.asarray(split.data), np.asarray(split.targets, dtype=np.int64)
        if len(images) != len(labels):
            raise ValueError(f"{len(images)} images but {len(labels)} labels")
        arrays += [np.ascontiguousarray(images.reshape(*images.shape[:3], -1)), labels]
    return arrays


def _instructions(source: Any, root: Path) -> str:
    if hasattr(source, "resources"):
        files = ", ".join(name for name, _ in source.resources)
        folder = root / source.__name__ / "raw"
        return f"Get {files} from {source.mirrors[0]} and unpack them into {folder}"
    return f"Get {source.url} and put it in {root}"


@contextmanager
def _impatient_sockets() -> Iterator[None]:
    """torchvision sets no timeout, so a firewall that drops packets would hang it."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENCE_SECONDS)
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)
