"""Writing files so that a crash never leaves half of one."""

import csv
import io
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from .errors import UsageError

_FORMULA = re.compile(r"(?![-+]\d*\.?\d+$)[-+=@\t\r]")


def writable_folder(folder: str | Path, purpose: str) -> Path:
    """Make it, and find out before any work if nothing could be kept in it."""
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise UsageError(
            f"Cannot write {purpose} to {path}: {error.strerror}. Choose another --out."
        ) from None
    return path


@contextmanager
def atomic_bytes(path: Path, before: Callable[[Path], object] = bool) -> Iterator[BinaryIO]:
    """`before` gets the finished draft."""
    draft = path.with_name(f".{path.name[:200]}.{uuid.uuid4().hex[:12]}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        before(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Remove the drafts that a killed writer of `path` left. Nobody may be writing it now."""
    for draft in path.parent.glob(f".{path.name[:200]}.*.tmp"):
        draft.unlink(missing_ok=True)


@contextmanager
def as_text_file(file: BinaryIO) -> Iterator[TextIO]:
    text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
    try:
        yield text
    finally:
        text.detach()


@contextmanager
def atomic_text(path: Path) -> Iterator[TextIO]:
    with atomic_bytes(path) as file, as_text_file(file) as text:
        yield text


def escape_formula(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_rows(file: TextIO, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(escape_formula, header))
    writer.writerows(map(escape_formula, row) for row in rows)
