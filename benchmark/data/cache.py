"""Arrays that are costly to make: kept on disk, and mapped rather than read."""

import hashlib
import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from ..utils.errors import UsageError
from ..utils.hashing import array_digest, digest
from ..utils.locks import file_lock
from .dataset import Integers, mapped_by_name

_BYTES_AT_ONCE = 2**25
_SELECTIONS_KEPT = 4


class CacheError(UsageError):
    """The cache cannot be written."""


def cache_folder() -> Path:
    return Path(os.environ.get("DAT_BENCH_CACHE") or "~/.cache/dat-bench/arrays").expanduser()


@dataclass(frozen=True, eq=False)
class Inputs:
    """Some `rows` of an array, or all. `digest` names the array's contents."""

    array: NDArray[Any]
    digest: str
    rows: Integers | None = None
    # For text data, one for each row. The array then holds the table's other columns, if any.
    texts: pd.Series[str] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return mapped_by_name(vars(self))

    @property
    def chosen_digest(self) -> str:
        return self.digest if self.rows is None else digest([self.digest, array_digest(self.rows)])

    def chosen(self) -> NDArray[Any]:
        """The rows as an array of their own, which for a cached array is cached too."""
        array, rows = self.array, self.rows
        if rows is None or not len(rows) or not isinstance(array, np.memmap):
            return array if rows is None else np.asarray(array[rows])
        slot, state = _slot_and_state(array)
        step = max(1, _BYTES_AT_ONCE // array[0].nbytes)
        return cached(
            slot,
            f"{state}-{array_digest(rows)}",
            (len(rows), *array.shape[1:]),
            array.dtype,
            lambda: ((array[rows[at : at + step]], b"") for at in range(0, len(rows), step)),
        ).array

    def row_hashes(self) -> NDArray[np.uint64]:
        """A hash of each row of the array. Those of a large, cached array are cached too."""
        array = self.array

        def hashes() -> list[tuple[NDArray[Any], bytes]]:
            found = b"".join(hashlib.sha256(each).digest()[:8] for each in np.asarray(array))
            return [(np.frombuffer(found, np.uint64), b"")]

        if not isinstance(array, np.memmap) or array.nbytes < _BYTES_AT_ONCE:
            return hashes()[0][0]
        slot, state = _slot_and_state(array)
        return cached(slot, f"{state}-hashes", (len(array),), np.uint64, hashes).array


def _slot_and_state(array: np.memmap[Any, Any]) -> list[str]:
    return Path(str(array.filename)).stem.split("-")[:2]


def texts_digest(texts: pd.Series[str]) -> str:
    return array_digest(text_hashes(texts))


def text_hashes(texts: pd.Series[str]) -> NDArray[np.uint64]:
    return pd.util.hash_array(texts.to_numpy(object), categorize=False)


def cached(
    slot: str,
    state: str,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    pieces: Callable[[], Iterable[tuple[NDArray[Any], bytes]]],
) -> Inputs:
    """The array, made from `pieces` unless it is there. Each comes with a hash of its source.

    A `slot` holds one `state` of its source, and parts of that, so a changed source frees the old.
    """
    folder = cache_folder()
    if found := _whole(folder, slot, state, shape):
        return found
    with _writing_to(folder), file_lock(folder / f"{slot}.lock"):
        if found := _whole(folder, slot, state, shape):
            return found
        for old in _outdated(folder, slot, state):
            with suppress(PermissionError):  # Windows, while another command has it mapped.
                old.unlink()
        return _write(folder / f"{slot}-{state}", shape, np.dtype(dtype), iter(pieces()))


def remembered(key: str, make: Callable[[], dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """A few small arrays whose shapes are not known beforehand, made once."""
    path = cache_folder() / f"{key}.npz"
    with _writing_to(path.parent), file_lock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, EOFError, ValueError, BadZipFile), np.load(path) as stored:
            return dict(stored)
        arrays: dict[str, Any] = make()
        np.savez(path, **arrays)
        return arrays


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise CacheError(
            f"Cannot write to the cache in {folder}: {error.strerror}. Make room, or name another "
            "folder in DAT_BENCH_CACHE."
        ) from None


def _outdated(folder: Path, slot: str, state: str) -> list[Path]:
    """Other states, damaged copies of this one, and all but the latest selections of rows."""
    files = sorted(folder.glob(f"{slot}-*"), key=lambda each: each.stat().st_mtime)
    current = f"{slot}-{state.partition('-')[0]}-"
    usable = [e for e in files if e.match(f"{current}*.npy") and e.stem[:-13] != f"{slot}-{state}"]
    selections = [each for each in usable if "-" in each.stem.removeprefix(current)]
    return [each for each in files if each not in usable] + selections[:-_SELECTIONS_KEPT]


def _whole(folder: Path, slot: str, state: str, shape: tuple[int, ...]) -> Inputs | None:
    for path in folder.glob(f"{slot}-{state}-{'?' * 12}.npy"):
        try:
            array = np.load(path, mmap_mode="r")
        except ValueError, EOFError, OSError:  # Cut short.
            continue
        if array.shape == shape:
            return Inputs(array, path.stem[-12:])
    return None


def _write(
    stem: Path,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    pieces: Iterator[tuple[NDArray[Any], bytes]],
) -> Inputs:
    needed, free = math.prod(shape) * dtype.itemsize, shutil.disk_usage(stem.parent).free
    if needed > free:
        raise UsageError(
            f"The cache needs {needed / 1e9:.1f} GB, and {stem.parent} has {free / 1e9:.1f} GB "
            "free. Lower --image-size, make room, or name another folder in DAT_BENCH_CACHE."
        )
    draft, sources = stem.with_suffix(".draft"), hashlib.sha256(repr(shape).encode())
    try:
        # Written, not mapped: on a full disk a mapped write would kill the process.
        with draft.open("wb") as file:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for piece, source in pieces:
                file.write(np.ascontiguousarray(piece, dtype).data)
                sources.update(source)
            file.flush()
            os.fsync(file.fileno())
        path = draft.replace(f"{stem}-{sources.hexdigest()[:12]}.npy")
    finally:
        draft.unlink(missing_ok=True)
    return Inputs(np.load(path, mmap_mode="r"), path.stem[-12:])
