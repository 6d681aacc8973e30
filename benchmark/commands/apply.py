"""Write a corrected copy of the user's data. The original is only read."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..config.data_options import Columns, DataOptions
from ..data.builtin import data_folder
from ..data.collection import Collection, as_text
from ..data.rewriting.binary_files import rewrite_npz, rewrite_parquet, rewrite_workbook
from ..data.rewriting.edits import Edits
from ..data.rewriting.text_files import rewrite_text
from ..data.sources.classes import Classes
from ..data.sources.corrections import Corrected, corrected
from ..data.sources.opening import located
from ..data.sources.reading import read_training
from ..data.sources.summary import Summary, column_facts, heading
from ..data.tables.table_files import read_table_file
from ..utils.errors import UsageError, as_usage_error
from ..utils.files import writable_folder
from ..utils.naming import counted
from ..utils.outputs import Output


@dataclass(frozen=True)
class Applied:
    path: Path
    relabelled: int
    dropped: int


def apply(
    data: str | Path,
    corrections: str | Path,
    out: str | Path,
    *,
    data_dir: str | Path | None = None,
    quiet: bool = False,
    **options: Any,
) -> Applied:
    """`options` name the columns, as they did for the audit."""
    source, listed = located(data, data_folder(data_dir)), Path(corrections).expanduser()
    if not isinstance(source, Path):
        raise UsageError("apply writes a copy of a file or a folder, so give its path.")
    target = Path(out).expanduser()
    _check_target(source, target, listed)
    with as_usage_error():
        columns = DataOptions(**options).columns()
    samples = read_training(source, columns)
    classes = Classes.of(samples)
    found = corrected(listed, samples, classes, classes.number(as_text(samples.labels), samples))
    gone = [f"{counted(found.gone, 'correction')} (the sample is gone or changed)"] * bool(
        found.gone
    )
    Summary(heading(samples.name, len(samples), classes.names), column_facts(samples), gone).show(
        quiet
    )

    with tempfile.TemporaryDirectory(
        prefix=".", dir=writable_folder(target.parent, "the copy")
    ) as room:
        draft = Path(room) / target.name
        if source.is_dir():
            shutil.copytree(source, draft)
        if samples.file is None:
            _move_images(source, draft, samples, classes, found)
        else:
            file = draft / samples.file.relative_to(source) if source.is_dir() else draft
            _rewrite(samples.file, file, samples, classes, found, columns)
        if source.is_dir():
            draft.rename(target)
        else:
            Output(target).write(draft.read_bytes())
    return Applied(target, found.applied, len(found.dropped))


def _check_target(source: Path, target: Path, corrections: Path) -> None:
    if not source.is_dir():
        if source.suffix.lower() != target.suffix.lower():
            raise UsageError(f"The copy keeps its format, so --out must end in {source.suffix}.")
        Output(target).check([source, corrections])
    elif target.exists() or target.resolve().is_relative_to(source.resolve()):
        raise UsageError(f"--out must be a new folder outside {source}, and {target} is not.")


def _move_images(
    source: Path, copy: Path, samples: Collection, classes: Classes, found: Corrected
) -> None:
    """Within the copy, to the same place under another class's folder."""
    root = copy / Path(samples.name).relative_to(source)
    given, dropped = classes.lookup(as_text(samples.labels)), {*found.dropped}
    folders = dict(zip(given.tolist(), as_text(samples.labels), strict=True))
    for at in sorted({*np.flatnonzero(given != found.labels).tolist(), *dropped}):
        _, *below = Path(samples.ids[at]).relative_to(samples.name).parts
        old = root.joinpath(folders[given[at]], *below)
        if at in dropped:
            old.unlink()
            continue
        new = root.joinpath(folders[found.labels[at]], *below)
        while new.exists():
            new = new.with_stem(f"{new.stem}-{folders[given[at]]}")
        new.parent.mkdir(parents=True, exist_ok=True)
        old.rename(new)


def _rewrite(
    source: Path,
    target: Path,
    samples: Collection,
    classes: Classes,
    found: Corrected,
    columns: Columns,
) -> None:
    suffix, column = source.suffix.lower(), str(samples.columns.label)
    table = None if suffix == ".npz" else read_table_file(source, columns.encoding)
    rows = np.arange(len(samples)) if table is None else table.index.to_numpy()
    given = classes.lookup(as_text(samples.labels))
    present, first = np.unique(given, return_index=True)
    edits = Edits(
        column,
        {
            int(rows[at]): classes.names[found.labels[at]]
            for at in np.flatnonzero(given != found.labels)
        },
        {int(rows[at]) for at in found.dropped},
        {classes.names[each]: int(rows[at]) for each, at in zip(present, first, strict=True)},
    )
    target.unlink(missing_ok=True)
    if table is None:
        return rewrite_npz(source, target, edits)
    layout: dict[str, Any] = {str(name): value for name, value in table.attrs.items()}
    if suffix in (".parquet", ".pq"):
        return rewrite_parquet(source, target, edits)
    if suffix == ".xlsx":
        rewrite_workbook(source, target, edits, layout)
    else:
        rewrite_text(source, target, edits, columns.encoding, layout)
    kept = np.delete(np.arange(len(samples)), [*found.dropped])
    # A file may be laid out as the edits did not foresee, and no copy is better than a wrong one.
    labels: Any = read_table_file(target, columns.encoding).get(column, [])
    if not np.array_equal(classes.lookup(as_text(labels)), found.labels[kept]):
        raise UsageError(f"{source} cannot be rewritten as it is laid out. Save it as plain CSV.")
    return None
