"""A file of rows and columns as a data frame, whose index is each row's number in the file."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ...utils.errors import UsageError
from ..collection import check_count
from .delimited import read_delimited

MOST_BYTES = 4 * 10**9
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".pq")
_BYTES_AT_ONCE = 2**24
_RECORDS_AT_ONCE = 20_000


@contextmanager
def _only_member(path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        names = [e for e in archive.namelist() if not e.startswith("__MACOSX") and e[-1] != "/"]
        if len(names) != 1:
            raise UsageError(f"{path} holds {len(names):,} files, not one table. Unpack it.")
        with archive.open(names[0]) as file:
            yield file


_COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
    ".zip": _only_member,
}


def decompressed(path: Path) -> Any:
    opener = _COMPRESSED.get(path.suffix.lower())
    return opener(path) if opener else path.open("rb")


def uncompressed_name(path: Path) -> Path:
    """`train.csv` for `train.csv.gz`."""
    inner = Path(path.stem)
    packed = path.suffix.lower() in _COMPRESSED and inner.suffix.lower() in TEXT_SUFFIXES
    return inner if packed else Path(path.name)


def is_table_file(path: Path) -> bool:
    """A compressed file whose name says no more is taken for CSV."""
    return uncompressed_name(path).suffix.lower() in (*SUFFIXES, *_COMPRESSED)


def read_table_file(
    path: Path, encoding: str | None = "utf-8", known: Sequence[str] = ()
) -> pd.DataFrame:
    """A CSV file's cells stay text. `attrs` may hold its layout, and what was `left_out`.

    A row that has all the `known` names is the header. With no `encoding`, the user has no flag
    for one, and the text must be UTF-8.
    """
    _check_size(path, path.stat().st_size)
    suffix = uncompressed_name(path).suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix == ".xlsx":
        from .workbooks import read_workbook  # Slow to import.

        return read_workbook(path, known, MOST_BYTES)
    content = _utf8(path, encoding)
    if suffix in (".jsonl", ".ndjson"):
        return _read_json_lines(path, content)
    return read_delimited(path, content, known)


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise UsageError(f"{path} holds over {MOST_BYTES // 10**9} GB, which is the limit.")


def _utf8(path: Path, encoding: str | None) -> bytes:
    content = io.BytesIO()
    try:
        with decompressed(path) as file:
            text = io.TextIOWrapper(file, encoding or "utf-8", newline="")
            while piece := text.read(_BYTES_AT_ONCE):
                content.write((piece if content.tell() else piece.lstrip("\ufeff")).encode())
                _check_size(path, content.tell())
    except LookupError:
        raise UsageError(
            f"Bad --encoding {encoding!r}: give one such as cp1252 or utf-16."
        ) from None
    except UnicodeError:
        flag = ", or name its encoding with --encoding, such as cp1252 or utf-16" * bool(encoding)
        raise UsageError(
            f"{path} is not text in {(encoding or 'utf-8').upper()}. Save it as CSV UTF-8{flag}."
        ) from None
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        RuntimeError,
    ) as error:
        raise UsageError(
            f"Cannot read {path}: {getattr(error, 'strerror', '') or error}."
        ) from None
    return content.getvalue()


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        about = pyarrow.parquet.read_metadata(path)
        check_count(str(path), about.num_rows, about.num_columns)
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{path} is not a readable Parquet file: {error}") from None
    return frame.reset_index(drop=True)


def _read_json_lines(path: Path, content: bytes) -> pd.DataFrame:
    """pandas' own reader would turn text such as "007" into numbers, and names no line."""
    lines = (each for each in enumerate(io.BytesIO(content), 1) if each[1].strip())
    pieces: list[pd.DataFrame] = []
    names: set[str] = set()
    while records := {at: _record(path, at, line) for at, line in islice(lines, _RECORDS_AT_ONCE)}:
        names = names.union(*records.values())
        check_count(str(path), sum(map(len, pieces)) + len(records), len(names))
        pieces.append(pd.DataFrame([*records.values()], [*records]))
    if not pieces:
        raise UsageError(f"{path} is empty.")
    return pd.concat(pieces)


def _record(path: Path, number: int, line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict):
            return found
    raise UsageError(f"{path}, row {number}: it is not one JSON object.")
