"""A whole report: a page, tables in three formats, and figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from matplotlib.figure import Figure

from dat_bench.errors import match_name
from dat_bench.parallel import spread
from dat_bench.report import canvas, figures, measures, rank_figures
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.curves import mean_curves
from dat_bench.report.formats import as_latex, as_markdown
from dat_bench.report.looks import Look, looks_of
from dat_bench.report.measures import Measure
from dat_bench.report.page import Section, page
from dat_bench.report.ranking import Ranking, rank_table, rankings
from dat_bench.report.sensitivity import sensitivities
from dat_bench.report.table import Table
from dat_bench.report.tables import Scoreboard
from dat_bench.store.files import writable_folder, write_csv
from dat_bench.store.folder import read_folders
from dat_bench.store.frames import runs_frame
from dat_bench.store.record import Record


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
    ranked = [each for rule in rules if comparisons for each in rankings(comparisons, rule)]
    tuning = sensitivities(records.values())

    tables = [table for each in boards for table in each.tables(shown, differences=True)]
    for slug in dict.fromkeys(each.slug for each in ranked):
        tables.append(rank_table([each for each in ranked if each.slug == slug]))
    tables += [each.table(peek=True) for each in tuning]
    titles = list(dict.fromkeys(each.title for each in tables))
    tables.sort(key=lambda each: titles.index(each.title))

    folder, looks = writable_folder(out, "the report"), looks_of(boards)
    sections = [
        Section(
            each, *(mean_curves(each.comparison, records, n) for n in ("test_acc", "memorised"))
        )
        for each in boards
    ]
    texts = {
        folder / "index.html": page(sections, rules, ranked, tuning, records, looks),
        folder / "tables.md": as_markdown(tables),
        folder / "tables.tex": as_latex(tables),
    }
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    files = list(texts)
    if boards:
        files.append(folder / "tables.csv")
        write_csv(files[-1], [row for each in boards for row in each.summary_rows(shown)])
    drawn = _figures(sections, rules, ranked, records, looks)
    saves = ((figure, title, folder / name) for name, title, figure in drawn if figure)
    # Saving is most of the time, but a small report is done before a process could start.
    cells = sum(len(each.cells(measures.LAST)) for each in boards)
    with canvas.paper_style():
        files += chain.from_iterable(spread(canvas.save, saves, min(8, cells // 100)))
    return Report(tables, files)


def _figures(
    sections: list[Section],
    rules: list[Measure],
    ranked: list[Ranking],
    records: dict[str, Record],
    looks: dict[str, Look],
) -> Iterator[tuple[str, str, Figure | None]]:
    for each in sections:
        board, comparison = each.board, each.board.comparison
        learned = "Wrong labels learned (%)"
        drawn = {
            "leaderboard": rank_figures.leaderboard(board, rules),
            "accuracy": figures.accuracy_against_noise(board, rules, looks),
            "curves": figures.by_epoch(
                comparison, each.accuracy, figures.axis_of(comparison), looks
            ),
            "memorisation": figures.by_epoch(comparison, each.memorised, learned, looks),
            "features": figures.feature_maps(comparison, records),
        }
        yield from ((f"{comparison.slug}-{k}", comparison.title, v) for k, v in drawn.items())
    for ranking in ranked:
        name = f"{ranking.slug}-ranks-{ranking.rule.name}"
        yield name, ranking.title, rank_figures.critical_difference(ranking)
