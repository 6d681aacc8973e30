"""The one rule for files that we write among the user's: we replace only our own, and no input.

Each folder has a hidden list of the checksums of what we wrote there.
"""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from .errors import UsageError
from .files import as_text_file, atomic_bytes, writable_folder, write_rows

log = logging.getLogger(__name__)

CHECKSUMS = ".dat-bench-checksums"
_KEPT_IN = "replaced"
_HEAD_BYTES = 20_000
_MOST_LINES = 2000


@dataclass(frozen=True)
class Output:
    path: Path
    # How a file of this kind begins. One that is not on the list, having been copied here, say,
    # is replaced only if it matches, and a copy of it is kept.
    pattern: bytes | None = None
    # It follows from stored runs, and has to stay up to date. So an edited one is treated likewise.
    derived: bool = False

    def check(self, inputs: Iterable[str | Path | None] = ()) -> Output:
        """Raise now, before any work, if the file could not be written."""
        for each in (Path(each).expanduser() for each in inputs if each):
            if self.path.is_file() and each.exists() and self.path.samefile(each):
                raise UsageError(f"{self.path} is an input of this command. Choose another --out.")
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder. Choose another --out.")
        self._needs_a_copy()
        if not self._is_a_stream:
            writable_folder(self.path.parent, self.path.name)
        return self

    @contextmanager
    def writing_bytes(self) -> Iterator[BinaryIO]:
        if self._is_a_stream:
            with self.path.open("wb") as stream:
                yield stream
            return
        with atomic_bytes(self.path.resolve(), self._make_way) as file:
            yield file

    @contextmanager
    def writing(self) -> Iterator[TextIO]:
        with self.writing_bytes() as file, as_text_file(file) as text:
            yield text

    def write(self, content: str | bytes) -> None:
        with self.writing_bytes() as file:
            file.write(content if isinstance(content, bytes) else content.encode(errors="replace"))

    def write_table(self, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
        with self.writing() as file:
            write_rows(file, header, rows)

    def write_records(self, rows: list[dict[str, Any]]) -> None:
        self.write_table(rows[0], (row.values() for row in rows))

    def remove(self) -> None:
        """Delete the file, unless it is the user's."""
        with suppress(UsageError):
            if self._needs_a_copy():
                self._keep_a_copy()
            self.path.unlink(missing_ok=True)

    @property
    def _is_a_stream(self) -> bool:
        return self.path.is_char_device() or self.path.is_fifo()

    def _needs_a_copy(self) -> bool:
        """Raises if the file may not be replaced at all."""
        if not self.path.is_file() or not self.path.stat().st_size:
            return False
        listed = _listed(self.path.parent).get(self.path.name, [])
        if listed and checksum(self.path) in listed:
            return False
        with self.path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"")  # A spreadsheet may save UTF-16.
        if (
            self.pattern
            and re.match(self.pattern, head, re.DOTALL)
            and (self.derived or not listed)
        ):
            return True
        fault = "was edited after dat-bench wrote it" if listed else "is not dat-bench's own file"
        raise UsageError(f"{self.path} {fault}, so it stays. Choose another --out, or move it.")

    def _make_way(self, draft: Path) -> None:
        """The list is added to first, so that no crash leaves a file of ours off it."""
        fresh = checksum(draft)
        if self._needs_a_copy() and checksum(self.path) != fresh:
            self._keep_a_copy()
        listed, file = _listed(self.path.parent), self.path.parent / CHECKSUMS
        if listed.get(self.path.name, [])[-1:] == [fresh]:
            return
        if sum(map(len, listed.values())) > _MOST_LINES + 2 * len(listed):
            with atomic_bytes(file) as shorter:
                shorter.writelines(_line(name, e) for name in listed for e in listed[name][-2:])
        with file.open("ab") as longer:  # Appending is safe beside other commands.
            longer.write(_line(self.path.name, fresh))

    def _keep_a_copy(self) -> None:
        folder = self.path.parent / _KEPT_IN
        folder.mkdir(exist_ok=True)
        copy = folder / f"{self.path.stem}-{checksum(self.path)[:8]}{self.path.suffix}"
        shutil.copy2(self.path, copy)
        log.warning("%s may hold edits of yours, so a copy is kept as %s.", self.path, copy)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _line(name: str, found: str) -> bytes:
    return f"{found}  {name}\n".encode(errors="surrogateescape")


def _listed(folder: Path) -> dict[str, list[str]]:
    listed: dict[str, list[str]] = {}
    with suppress(FileNotFoundError):
        for line in (folder / CHECKSUMS).read_bytes().splitlines():
            found, _, name = line.decode(errors="surrogateescape").partition("  ")
            listed.setdefault(name, []).append(found)
    return listed
