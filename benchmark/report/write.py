"""A whole report: a page, tables in three formats, and figures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from ..results.folder import read_folders
from ..results.frames import runs_frame
from ..results.record import Record
from ..utils.errors import match_name
from ..utils.files import writable_folder
from ..utils.outputs import Output
from ..utils.parallel import parallel_map
from . import canvas, figures, measures, rank_figures
from .comparisons import comparisons_of
from .curves import logged_curves, mean_curves
from .markup import as_latex, as_markdown
from .measures import Measure
from .page import Section, page
from .ranking import Ranking, rank_table, rankings
from .scoreboard import Scoreboard
from .sensitivity import sensitivities
from .styles import Style, styles_of
from .table import Table

# How each file begins.
_FILES = {
    "index.html": rb"<!doctype html>.*<title>dat-bench",
    "tables.md": rb"## [^\n]*(, recipe |together)",
    "tables.tex": rb"% Needs \\usepackage\{booktabs\}\.",
    "tables.csv": rb"label,dataset,recipe,comparison,",
}
_FIGURE_NAME = (
    r"(all|.*-c[0-9a-f]{8})-(leaderboard|accuracy|curves|memorisation|features|(ranks|logged)-\w+)"
)
_FIGURES = {".png": rb".PNG.{,200}Matplotlib", ".pdf": rb"%PDF-1.4\n%\xac\xdc \xab\xba"}


@dataclass(frozen=True)
class Report:
    tables: list[Table]
    files: list[Path]


def write_report(
    *results: str | Path,
    out: str | Path = "reports",
    oracle: bool = False,
    noisy_val: bool = False,
    baseline: str | None = None,
) -> Report:
    """Write a page, tables and figures for the runs in the `results` folders.

    `oracle` adds the best test epoch, and `noisy_val` the score to choose settings by. Differences
    are from `baseline`, a method or a row's label; by default `ce`.
    """
    records = {record.run_id: record for record in read_folders(results or ["results"])}
    comparisons = comparisons_of(runs_frame(e for e in records.values() if not e.is_trial))
    if baseline:
        names = {name for e in comparisons for name in (*e.runs["method"].unique(), *e.labels)}
        baseline = match_name("baseline", baseline, sorted(names))
    boards = [Scoreboard(each, baseline) for each in comparisons]
    rules = [measures.LAST, measures.VALIDATION] + [measures.ORACLE] * oracle
    shown = [*rules, *[measures.NOISY_VAL] * noisy_val, measures.BALANCED]
    shown += [measures.AUROC, measures.PRECISION, measures.SECONDS]
    ranked = [each for rule in rules if boards for each in rankings(boards, rule)]
    tuning = sensitivities(records.values())

    tables = [table for each in boards for table in each.tables(shown, differences=True)]
    for slug in dict.fromkeys(each.slug for each in ranked):
        tables.append(rank_table([each for each in ranked if each.slug == slug]))
    tables += [each.table(peek=True) for each in tuning]
    titles = list(dict.fromkeys(each.title for each in tables))
    tables.sort(key=lambda each: titles.index(each.title))

    folder, styles = writable_folder(out, "the report"), styles_of(boards)
    outputs = {name: Output(folder / name, start).check() for name, start in _FILES.items()}
    sections = [
        Section(
            each,
            mean_curves(each.comparison, records, "test_acc"),
            mean_curves(each.comparison, records, "memorised"),
            logged_curves(each.comparison, records),
        )
        for each in boards
    ]
    texts = {
        "index.html": page(sections, rules, ranked, tuning, records, styles),
        "tables.md": as_markdown(tables),
        "tables.tex": as_latex(tables),
    }
    drawn = _figures(sections, rules, ranked, records, styles)
    saves = ((figure, title, name) for name, title, figure in drawn if figure)
    # Saving is most of the time, but a small report is done before a process could start.
    cells = sum(len(each.cells(measures.LAST)) for each in boards)
    with canvas.paper_style():
        rendered = parallel_map(canvas.render, saves, min(8, cells // 100))
        pictures = {name: content for each in rendered for name, content in each.items()}
    # Nothing is written until all of it can be.
    outputs |= {name: _figure_file(folder / name).check() for name in pictures}
    for name, content in (texts | pictures).items():
        outputs[name].write(content)
    if boards:
        outputs["tables.csv"].write_records([row for e in boards for row in e.summary_rows(shown)])
    else:
        outputs.pop("tables.csv").remove()
    for path in sorted(folder.iterdir()):
        is_a_figure = path.suffix in _FIGURES and re.fullmatch(_FIGURE_NAME, path.stem)
        if is_a_figure and path.name not in pictures:
            _figure_file(path).remove()
    return Report(tables, [each.path for each in outputs.values()])


def _figure_file(path: Path) -> Output:
    return Output(path, _FIGURES[path.suffix])


def _figures(
    sections: list[Section],
    rules: list[Measure],
    ranked: list[Ranking],
    records: dict[str, Record],
    styles: dict[str, Style],
) -> Iterator[tuple[str, str, Figure | None]]:
    for each in sections:
        board, comparison = each.board, each.board.comparison
        learned = "Wrong labels learned (%)"
        drawn = {
            "leaderboard": rank_figures.leaderboard(board, rules),
            "accuracy": figures.accuracy_against_noise(board, rules, styles),
            "curves": figures.by_epoch(
                comparison, each.accuracy, figures.axis_of(comparison), styles
            ),
            "memorisation": figures.by_epoch(comparison, each.memorised, learned, styles),
            "features": figures.feature_maps(comparison, records),
        }
        for name, curves in each.logged.items():
            safe = re.sub(r"\W", "_", name, flags=re.ASCII)[:40]
            drawn[f"logged-{safe}"] = figures.by_epoch(comparison, curves, name, styles)
        yield from ((f"{comparison.slug}-{k}", comparison.title, v) for k, v in drawn.items())
    for ranking in ranked:
        name = f"{ranking.slug}-ranks-{ranking.rule.name}"
        yield name, ranking.title, rank_figures.critical_difference(ranking)
