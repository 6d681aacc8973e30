"""Files that are found in the data folder, or downloaded once."""

import hashlib
import socket
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ..utils.errors import UsageError
from ..utils.files import atomic_bytes
from ..utils.hashing import digest
from .cache import CacheError, remembered
from .dataset import Dataset

_SILENCE_SECONDS = 10
# torchvision reports missing, cut-off and garbled files in all of these ways.
_UNREADABLE = (RuntimeError, OSError, ValueError, AssertionError, EOFError, HTTPException)


def found_or_fetched[T](name: str, root: Path, read: Callable[[bool], T], by_hand: str) -> T:
    """`read(download)` raises if the files are not whole. `by_hand` says which go where."""
    try:
        return read(False)  # No lock, so that a read-only folder serves.
    except _UNREADABLE:
        pass
    # The downloaders set no timeout, so a firewall that drops packets would hang them.
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENCE_SECONDS)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f".{name}.lock"):
            return read(True)
    except _UNREADABLE as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise UsageError(
            f"{name} is missing or damaged in {root}, and could not be downloaded ({cause}). "
            f"{by_hand}, or name another folder with --data-dir or DAT_BENCH_DATA."
        ) from None
    finally:
        socket.setdefaulttimeout(before)


def checked_file(path: Path, address: str, sha256: str) -> bytes:
    """The file's contents. It is downloaded from `address` unless it is there."""

    def read(download: bool) -> bytes:
        fetch = download and not path.exists()
        with urllib.request.urlopen(address) if fetch else path.open("rb") as file:
            content: bytes = file.read()
        if hashlib.sha256(content).hexdigest() != sha256:
            raise ValueError("its SHA-256 is not the published file's")
        if fetch:
            with atomic_bytes(path) as file:
                file.write(content)
        return content

    folder = path.parent
    return found_or_fetched(path.name, folder, read, f"Get {address} and put it in {folder}")


def read_torchvision(
    class_name: str, folder: str, class_map: dict[int, int], root: Path
) -> Dataset:
    """`folder` is where torchvision keeps the files. While they stay as they are, a copy is cached.

    Importing torchvision and checking the files would take longer than a short run.
    """

    def arrays() -> dict[str, NDArray[Any]]:
        return {f"part{at}": np.asarray(e) for at, e in enumerate(_parts(class_name, root))}

    stamps = [
        (str(each.absolute()), each.stat().st_size, each.stat().st_mtime_ns)
        for each in sorted((root / folder).glob("*"))
    ]
    try:
        found = remembered(digest(stamps), arrays) if stamps else arrays()
    except CacheError:  # These sets need no cache.
        found = arrays()
    train, labels, test, test_labels = found.values()
    return Dataset(train, labels, test, test_labels, True, class_map)


def _parts(class_name: str, root: Path) -> tuple[Any, ...]:
    from torchvision import datasets  # Slow to import.

    source = getattr(datasets, class_name)

    def read(download: bool) -> tuple[Any, ...]:
        train, test = (source(root, train=each, download=download) for each in (True, False))
        return train.data, train.targets, test.data, test.targets

    if hasattr(source, "resources"):
        files = ", ".join(name for name, _ in source.resources)
        by_hand = (
            f"Get {files} from {source.mirrors[0]} and unpack them into {root / class_name / 'raw'}"
        )
    else:
        by_hand = f"Get {source.url} and put it in {root}"
    return found_or_fetched(class_name, root, read, by_hand)
