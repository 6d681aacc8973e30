"""CSV and JSON Lines. Only the changed cells differ from the original, byte for byte."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..images.image_files import IMAGE_SUFFIX
from ..tables.table_files import decompressed, uncompressed_name
from .edits import Edits


def rewrite_text(
    source: Path, target: Path, edits: Edits, encoding: str, layout: dict[str, Any]
) -> None:
    with decompressed(source) as file:
        text = file.read().decode(encoding)
    mark, text = "\ufeff" * text.startswith("\ufeff"), text.removeprefix("\ufeff")
    is_json = uncompressed_name(source).suffix.lower() in (".jsonl", ".ndjson")
    records = _json_lines(text, edits) if is_json else _delimited(text, edits, layout)
    _write(source, target, (mark + "".join(records)).encode(encoding))


def _json_lines(text: str, edits: Edits) -> Iterator[str]:
    lines = io.StringIO(text, newline="\n").readlines()
    values = edits.values(lambda row: json.loads(lines[row - 1])[edits.column])
    for row, line in enumerate(lines, 1):
        if row in values:
            record = json.loads(line) | {edits.column: values[row]}
            yield json.dumps(record, ensure_ascii=line.isascii()) + line[len(line.rstrip()) :]
        elif row not in edits.dropped:
            yield line


def _delimited(text: str, edits: Edits, layout: dict[str, Any]) -> Iterator[str]:
    separator, quoting = layout["separator"], layout["quoting"]
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=layout["spaced"]
    )
    start = 0
    for row, _ in enumerate(reader, 1):
        record, start = "".join(lines[start : reader.line_num]), reader.line_num
        if row in edits.labels:
            yield _with_label(record, edits.labels[row], layout["places"][edits.column], layout)
        elif row not in edits.dropped:
            yield record


def _with_label(record: str, label: str, place: int, layout: dict[str, Any]) -> str:
    separator = layout["separator"]
    if separator == "\t" and "\t" not in record:  # A list of `path label`.
        return re.sub(
            rf"(?i)({IMAGE_SUFFIX} +)[^\r\n]*", lambda found: found[1] + label, record, count=1
        )
    plain = rf"[^{re.escape(separator)}\r\n]*"
    cell = plain if layout["quoting"] == csv.QUOTE_NONE else rf'(?>(?:"(?:[^"]|"")*")?{plain})'
    gap = " *" * layout["spaced"]
    found: Any = re.match(rf"{gap}(?:{cell}{re.escape(separator)}{gap}){{{place}}}({cell})", record)
    if layout["quoting"] != csv.QUOTE_NONE and (
        found[1][:1] == '"' or {*label} & {separator, *'"\r\n'}
    ):
        label = '"' + label.replace('"', '""') + '"'
    return record[: found.start(1)] + label + record[found.end(1) :]


def _write(source: Path, target: Path, content: bytes) -> None:
    suffix = source.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(source.stem, content)
        return
    packers: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": pa.Codec("zstd")}
    target.write_bytes(packers[suffix].compress(content) if suffix in packers else content)
