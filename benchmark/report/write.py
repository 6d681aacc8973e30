"""A whole report: a page, tables in three formats, and figures."""

import gc
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..config.report_options import ReportOptions, read_report_options
from ..results.folder import read_folders
from ..results.frames import runs_frame
from ..results.record import Record
from ..utils.errors import UsageError, match_name
from ..utils.files import writable_folder
from ..utils.outputs import Output
from ..utils.parallel import parallel_map
from . import canvas, measures
from .comparisons import comparisons_of
from .drawings import Drawing, Section, drawings
from .markup import as_latex, as_markdown, as_paper_table
from .measures import Measure
from .page import page
from .ranking import rank_table, rankings
from .references import references
from .scoreboard import Scoreboard
from .selection import Selection, select
from .sensitivity import Sensitivity, sensitivities
from .spanning import spanning_table
from .table import Table

# How each file begins.
_LATEX = rb"% Needs \\usepackage\{booktabs\}\."
_FILES = {
    "index.html": rb"<!doctype html>.*<title>dat-bench",
    "tables.md": rb"## [^\n]*(, recipe |together)",
    "tables.tex": _LATEX,
    "tables.csv": rb"label,dataset,recipe,comparison,",
    "references.bib": rb"% The methods and data of this report",
}
_BY_SUFFIX = {
    ".png": rb".PNG.{,200}Matplotlib",
    ".pdf": rb"%PDF-1.4\n%\xac\xdc \xab\xba",
    ".tex": _LATEX,
}
_OWN_NAME = r"(all|.*-c[0-9a-f]{8})-[\w-]+"
_RULES = {each.name: each for each in (measures.LAST, measures.VALIDATION, measures.ORACLE)}
# With fewer figures, they are done before another process could start.
_FIGURES_A_PROCESS = 6


@dataclass(frozen=True)
class Report:
    tables: list[Table]
    files: list[Path]
    # Each comparison's by the first rule, and by any measure that was asked for.
    main: list[Table]


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Each collection would walk every record that is loaded."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_no_garbage_collection()
def write_report(*results: str | Path, config: str | Path | None = None, **options: Any) -> Report:
    """Write a page, tables and figures for the runs in the `results` folders.

    `options` are the flags of `dat-bench report`, with underscores.
    """
    asked = read_report_options(config, **options)
    rules = _rules(asked)
    records = {record.run_id: record for record in read_folders(results or ["results"])}
    selection, boards, tuning = _selected(records, asked, rules[0])
    shown = [*rules, *[measures.NOISY_VAL] * asked.noisy_val, measures.BALANCED]
    shown += [measures.AUROC, measures.PRECISION, measures.SECONDS]
    ranked = [each for rule in rules if boards for each in rankings(boards, rule, selection.labels)]

    tables = [spanning_table(boards, rule, selection.labels) for rule in rules if len(boards) > 1]
    tables += [table for each in boards for table in each.tables(shown, differences=True)]
    tables += [*map(rank_table, ranked), *(each.table(peek=True) for each in tuning)]
    titles = list(dict.fromkeys(each.title for each in tables))
    tables.sort(key=lambda each: titles.index(each.title))

    folder = writable_folder(asked.out, "the report")
    outputs = {name: Output(folder / name, start).check() for name, start in _FILES.items()}
    sections = [Section.of(each, records) for each in boards]
    # These get the colours first.
    dat = [label for each in boards for label in each.comparison.labels_named("dat")[:1]]
    marked = [each for each in selection.labels if each in selection.highlighted]
    priority = [
        *dict.fromkeys([*(e.baseline for e in boards[:1]), *(marked or dat), *selection.labels])
    ]
    wanted = [*drawings(sections, rules, ranked, records, priority)]
    with ThreadPoolExecutor(1) as beside:  # This thread mostly waits for the figures' processes.
        html = beside.submit(page, sections, rules, tuning, records, selection, priority)
        rows = beside.submit(lambda: [row for e in boards for row in e.summary_rows(shown)])
        figures = _figures(wanted)
    contents: dict[str, str | bytes] = {
        "index.html": html.result(),
        "tables.md": as_markdown(tables),
        "tables.tex": as_latex(tables),
        "references.bib": references(each.comparison.runs for each in boards),
        **{f"tables/{each.name}.tex": as_paper_table(each) for each in tables if each.rows},
        **figures,
    }
    # Nothing is written until all of it can be.
    outputs |= {name: _own(folder / name).check() for name in contents if name not in outputs}
    for name, content in contents.items():
        outputs[name].write(content)
    if boards:
        outputs["tables.csv"].write_records(rows.result())
    else:
        outputs.pop("tables.csv").remove()
    files = [each.path for each in outputs.values()]
    for path in sorted({*folder.iterdir(), *folder.glob("tables/*.tex")} - {*files}):
        if path.suffix in _BY_SUFFIX and re.fullmatch(_OWN_NAME, path.stem):
            _own(path).remove()
    first = dict.fromkeys(
        [rules[0], *[measures.ORACLE] * asked.oracle, *[measures.NOISY_VAL] * asked.noisy_val]
    )
    main = [board.table(each) for board in boards for each in first]
    return Report(tables, files, main or tables)


def _rules(asked: ReportOptions) -> list[Measure]:
    chosen = [match_name("rule", asked.rule, _RULES)] if asked.rule else ["last", "validation"]
    return [_RULES[each] for each in dict.fromkeys(chosen + ["oracle"] * asked.oracle)]


def _selected(
    records: dict[str, Record], asked: ReportOptions, rule: Measure
) -> tuple[Selection, list[Scoreboard], list[Sensitivity]]:
    kept = [each for each in records.values() if not each.is_trial]
    runs = runs_frame(kept).assign(built_in=["datasets" not in each.source for each in kept])
    comparisons, tuning, baseline = comparisons_of(runs), sensitivities(records.values()), None
    if asked.baseline:
        names = {name for e in comparisons for name in (*e.runs["method"].unique(), *e.labels)}
        baseline = match_name("baseline", asked.baseline, sorted(names))
    wholes = [Scoreboard(each, baseline) for each in comparisons]
    selection = select(comparisons + [each.comparison for each in tuning], asked)
    selection = selection.in_order(wholes, rule)
    boards, studies = selection.boards(wholes), []
    for each in tuning:
        if part := selection.of(each.comparison):
            outcomes = [
                e
                for e in each.outcomes
                if e.label in part.labels and e.condition in part.conditions
            ]
            studies.append(replace(each, comparison=part, outcomes=outcomes))
    if not (boards or studies):
        raise UsageError("No run has these methods, data sets and noise together.")
    return selection, boards, studies


def _figures(wanted: list[Drawing]) -> dict[str, bytes]:
    rendered = parallel_map(canvas.render, wanted, min(8, len(wanted) // _FIGURES_A_PROCESS))
    return {name: content for each in rendered for name, content in each.items()}


def _own(path: Path) -> Output:
    return Output(path, _BY_SUFFIX[path.suffix])
