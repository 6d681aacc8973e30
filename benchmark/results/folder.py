"""A results folder: one JSON record a run, and the CSV files derived from them."""

import csv
import logging
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from pydantic_core import from_json

from ..utils.errors import UsageError
from ..utils.files import atomic_text, escape_formula, remove_drafts, writable_folder
from ..utils.locks import file_lock
from ..utils.outputs import Output
from .record import FORMAT, Record
from .rows import RUN_COLUMNS, curve_names, curve_rows, run_row

log = logging.getLogger(__name__)

_RUN_HEADER = rb"[^\n]{0,20}run_id\W+dataset\W+noise\W+rate\W"
_TUNED_HEADER = rb"[^\n]{0,20}dataset\W+noise\W+rate\W+method\W+trial\W+settings\W"
_MOST_RECORD_BYTES = 100_000_000


class ResultsFolder:
    """Records lie in runs/, or packed in runs.zip, which is only read."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._runs = self.path / "runs"
        self._damaged: set[str] = set()

    def table(self, name: str) -> Output:
        """One of the CSV files."""
        pattern = _TUNED_HEADER if name == "tuned" else _RUN_HEADER
        return Output(self.path / f"{name}.csv", pattern, derived=True)

    def check_tables(self, inputs: list[Path], tuning: bool) -> None:
        for name in ("runs", "curves", *("trials", "tuned") * tuning):
            if (table := self.table(name)).path.exists():
                table.check(inputs)
                if not (self._packed or any(self._runs.glob("*.json"))):
                    raise UsageError(
                        f"{table.path} has no run records beside it in {self._runs}, and would be "
                        "overwritten. Move it, or choose another --out."
                    )

    def create(self) -> None:
        for part in ("", "runs", "running", "checkpoints", "sweeps"):
            writable_folder(self.path / part, "results")

    @cached_property
    def _packed(self) -> dict[str, Callable[[], bytes]]:
        file = self.path / "runs.zip"
        try:
            archive = zipfile.ZipFile(file)
        except FileNotFoundError, NotADirectoryError:
            return {}
        except zipfile.BadZipFile:
            raise UsageError(f"{file} is damaged. Copy it again, or remove it.") from None
        members = {PurePosixPath(each.filename): each for each in archive.infolist()}
        return {
            name.stem: partial(archive.read, each)
            for name, each in members.items()
            if name.match("[!.]*.json") and each.file_size < _MOST_RECORD_BYTES
        }

    def _file(self, run_id: str) -> Path:
        return self._runs / f"{run_id}.json"

    def ids(self) -> list[str]:
        # Dot files are drafts, or the `._*` files that macOS adds to copies.
        return sorted({each.stem for each in self._runs.glob("[!.]*.json")} | self._packed.keys())

    def get(self, run_id: str) -> Record | None:
        path = self._file(run_id)
        if path.is_file():
            return self._read(str(path), path.read_bytes)
        if run_id in self._packed:
            return self._read(f"{run_id} in {self.path / 'runs.zip'}", self._packed[run_id])
        return None

    def saved_since(self, run_id: str, moment: float) -> bool:
        return self._file(run_id).is_file() and self._file(run_id).stat().st_mtime > moment

    def __iter__(self) -> Iterator[Record]:
        return filter(None, map(self.get, self.ids()))

    def _read(self, name: str, content: Callable[[], bytes]) -> Record | None:
        try:
            stored = from_json(content())
            if not stored["format"] > FORMAT:
                return Record.model_validate(stored)
        except ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error:
            if name not in self._damaged:
                log.warning("%s is damaged, and counts as missing until it is run again.", name)
            self._damaged.add(name)
            return None
        raise UsageError(
            f"{name} has result format {stored['format']}, and this dat-bench reads up to "
            f"{FORMAT}. Upgrade dat-bench."
        )

    def save(self, record: Record) -> None:
        """A finished run is never replaced by a failure, and keeps its earlier diagnostics."""
        earlier = self.get(record.run_id)
        if earlier is not None and earlier.status == "ok":
            added = {"diagnostics": earlier.diagnostics | record.diagnostics}
            record = (record if record.status == "ok" else earlier).model_copy(update=added)
        with atomic_text(self._file(record.run_id)) as file:
            file.write(record.model_dump_json() + "\n")

    def export(self) -> None:
        """Write the CSV files anew from the records. Trials have a file of their own."""
        if not self.ids():
            return
        runs, trials, curves = map(self.table, ("runs", "trials", "curves"))
        # In turn, or a command that read the records earlier could write its tables later.
        with file_lock(self.path / ".export.lock"):
            for table in (runs, trials, curves):
                remove_drafts(table.path)
            rows: dict[Output, list[dict[str, object]]] = {runs: [], trials: []}
            logged: set[str] = set()
            for record in self:
                rows[trials if record.is_trial else runs].append(run_row(record))
                logged.update(() if record.is_trial else record.curves)
            names = curve_names(logged)
            # The records are read again, since a large sweep's curves would not fit in memory.
            with curves.writing() as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow([*RUN_COLUMNS, *map(escape_formula, names)])
                for record in (each for each in self if not each.is_trial):
                    writer.writerows(curve_rows(record, names))
            for table in (each for each in rows if rows[each]):
                table.write_records(rows[table])


def read_folders(paths: Iterable[str | Path], required: bool = True) -> Iterator[Record]:
    """Each run once, however many folders hold it: its most complete record."""
    best: dict[str, Record] = {}
    for folder in map(ResultsFolder, paths):
        records = list(folder)
        if required and not records:
            raise UsageError(
                f"No results in {folder.path}. Name the folder that `dat-bench run` wrote, "
                "which holds runs/ and runs.csv."
            )
        for record in records:
            earlier = best.get(record.run_id, record)
            best[record.run_id] = max(
                earlier, record, key=lambda each: (each.status == "ok", len(each.diagnostics))
            )
    return iter(best.values())
