"""A whole report: tables in three formats, and figures."""

from dataclasses import dataclass
from pathlib import Path

from dat_bench.errors import UsageError
from dat_bench.report import canvas, figures
from dat_bench.report.comparisons import Comparison, comparisons_of
from dat_bench.report.formats import as_latex, as_markdown
from dat_bench.report.tables import (
    LAST,
    NOISY_VAL,
    ORACLE,
    SECONDS,
    VALIDATION,
    Measure,
    Table,
    summary_rows,
    tables_of,
)
from dat_bench.store.files import write_csv
from dat_bench.store.folder import read_folders
from dat_bench.store.frames import runs_frame
from dat_bench.store.record import Record


@dataclass(frozen=True)
class Report:
    tables: list[Table]
    files: list[Path]


def write_report(
    *results: str | Path, out: str | Path = "reports", oracle: bool = False, noisy_val: bool = False
) -> Report:
    """Write tables and figures for the runs in the `results` folders.

    `oracle` adds the best test epoch, and `noisy_val` the score to choose settings by.
    """
    records = {record.run_id: record for record in read_folders(results or ["results"])}
    comparisons = comparisons_of(runs_frame(records.values()))
    rules = [LAST, VALIDATION] + [ORACLE] * oracle
    measures = rules + [NOISY_VAL] * noisy_val + [SECONDS]
    tables = [table for each in comparisons for table in tables_of(each, measures)]

    folder = Path(out).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write the report to {folder}: {error.strerror}.") from None
    markdown, latex, csv = (folder / f"tables.{suffix}" for suffix in ("md", "tex", "csv"))
    markdown.write_text(as_markdown(tables), encoding="utf-8")
    latex.write_text(as_latex(tables), encoding="utf-8")
    write_csv(csv, [row for each in comparisons for row in summary_rows(each, measures)])
    return Report(tables, [markdown, latex, csv, *_draw(comparisons, records, rules, folder)])


def _draw(
    comparisons: list[Comparison], records: dict[str, Record], rules: list[Measure], out: Path
) -> list[Path]:
    styles = canvas.line_styles(label for each in comparisons for label in each.labels)
    files = []
    with canvas.paper_style():
        for each in comparisons:
            drawn = {
                "accuracy": figures.accuracy_against_noise(each, rules, styles),
                "curves": figures.curves_by_epoch(
                    each, records, "test_acc", "Test accuracy (%)", styles
                ),
                "memorisation": figures.curves_by_epoch(
                    each, records, "memorised", "Wrong labels learned (%)", styles
                ),
                "features": figures.feature_maps(each, records),
            }
            for name, figure in drawn.items():
                files += canvas.save(figure, each, name, out) if figure else []
    return files
