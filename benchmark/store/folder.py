"""A results folder: one JSON record a run, and the CSV files derived from them."""

import csv
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from dat_bench.errors import UsageError
from dat_bench.store.files import replacing, write_csv
from dat_bench.store.record import FORMAT, Record
from dat_bench.store.rows import CURVE_COLUMNS, curve_rows, run_row

log = logging.getLogger(__name__)


class ResultsFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._runs = self.path / "runs"
        self._damaged: set[Path] = set()

    def create(self) -> None:
        """Make the folder, and find out now if results could not be kept in it."""
        try:
            self._runs.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._runs).close()
        except OSError as error:
            raise UsageError(f"Cannot write results to {self.path}: {error.strerror}.") from None
        for table in (self.path / "runs.csv", self.path / "curves.csv"):
            if table.is_file() and not any(self._runs.glob("*.json")):
                raise UsageError(
                    f"{table} has no run records beside it in {self._runs}, and would be "
                    "overwritten. Move it, or choose another --out."
                )

    def get(self, run_id: str) -> Record | None:
        path = self._runs / f"{run_id}.json"
        return self._read(path) if path.is_file() else None

    def __iter__(self) -> Iterator[Record]:
        # Dot files are drafts, or the `._*` files that macOS adds to copies.
        return filter(None, map(self._read, sorted(self._runs.glob("[!.]*.json"))))

    def _read(self, path: Path) -> Record | None:
        try:
            stored = json.loads(path.read_bytes())
            if not stored["format"] > FORMAT:
                return Record.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            if path not in self._damaged:
                log.warning("%s is damaged, and counts as missing until it is run again.", path)
            self._damaged.add(path)
            return None
        raise UsageError(
            f"{path} has result format {stored['format']}, and this dat-bench reads up to "
            f"{FORMAT}. Upgrade dat-bench."
        )

    def save(self, record: Record) -> None:
        """A finished run is never replaced by a failure, and keeps its earlier diagnostics."""
        earlier = self.get(record.run_id)
        if earlier is not None and earlier.status == "ok":
            added = {"diagnostics": earlier.diagnostics | record.diagnostics}
            record = (record if record.status == "ok" else earlier).model_copy(update=added)
        with replacing(self._runs / f"{record.run_id}.json") as file:
            file.write(record.model_dump_json() + "\n")

    def export(self) -> None:
        """Write runs.csv and curves.csv anew from the records."""
        if not any(self._runs.glob("*.json")):
            return
        rows = []
        with replacing(self.path / "curves.csv") as file:
            curves = csv.writer(file, lineterminator="\n")
            curves.writerow(CURVE_COLUMNS)
            for record in self:
                rows.append(run_row(record))
                curves.writerows(curve_rows(record))
        if rows:
            write_csv(self.path / "runs.csv", rows)


def read_folders(paths: Iterable[str | Path]) -> Iterator[Record]:
    """Each run once, however many folders hold it: its most complete record."""
    best: dict[str, Record] = {}
    for folder in map(ResultsFolder, paths):
        records = list(folder)
        if not records:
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
