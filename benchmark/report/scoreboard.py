"""A comparison's tables of methods by noise settings."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ..results.rows import THEOREM_TERMS
from .cell_statistics import (
    MISSING,
    TESTS,
    cell_statistics,
    compared_cells,
    interval_text,
    p_text,
    spread_texts,
    with_marks,
)
from .comparisons import Comparison
from .measures import NOISY_VAL, VALIDATION, Measure
from .statistics import LEVEL
from .table import SPREAD, Table, family_starts
from .theorem import theorem_table

CEILING = "CE on the true labels"
BOLD = "Bold: the best mean of its column."
UNDERLINED = "Underlined: not significantly worse than the best (Hsu's test, 5%)."
FAILED = "A cell with a failed run gets neither mark, and in the order that run counts as 0."
# Below this, only large gaps are significant.
_ENOUGH_SEEDS = 5


class Scoreboard:
    """A comparison with a baseline, and its cells for each measure, worked out once."""

    def __init__(
        self, comparison: Comparison, baseline: str | None = None, whole: Scoreboard | None = None
    ) -> None:
        """If it is a part of a `whole`, the tests are still those over all of the methods."""
        self.comparison, self.whole = comparison, whole or self
        self.baseline: str = whole.baseline if whole else comparison.label_of(baseline)
        self._cells: dict[str, pd.DataFrame] = {}

    def cells(self, measure: Measure) -> pd.DataFrame:
        if measure.name not in self._cells:
            if not measure.compared:
                cells = cell_statistics(self.comparison, measure.column)
            elif self.whole is not self:
                shown = cell_statistics(self.comparison, measure.column).index
                cells = with_marks(self.whole.cells(measure).loc[[*shown]].set_axis(shown))
            else:
                cells = with_marks(compared_cells(self.comparison, measure.column, self.baseline))
            self._cells[measure.name] = cells
        return self._cells[measure.name]

    def standings(self, rule: Measure) -> pd.DataFrame:
        """Noise settings by methods."""
        table: Any = self.cells(rule)["standing"].unstack("label")
        return table.set_axis(table.columns.astype(str), axis=1).dropna(how="all")

    def has(self, measure: Measure) -> bool:
        return bool(self.comparison.runs[measure.column].notna().any())

    def heading(self, measure: Measure) -> str:
        return measure.heading.format(scored=self.comparison.scored)

    def test_notes(self, measure: Measure) -> list[str]:
        cells = self.cells(measure)
        if not measure.compared or len(self.comparison.labels) == 1:
            return []
        seeds, failed = int(cells["n"].max()), [FAILED] * bool(cells["failed"].any())
        if seeds < 2:
            return [BOLD, "One seed: there is no spread, and no difference can be tested.", *failed]
        few = [f"With {seeds} seeds, only large gaps are significant."] * (seeds < _ENOUGH_SEEDS)
        single = ["A cell with one seed is not tested."] * (1 in cells["n"].to_numpy())
        return [BOLD, UNDERLINED, *few, *single, *failed]

    def _table(self, name: str, heading: str, texts: dict[Any, str], notes: list[str]) -> Table:
        comparison = self.comparison
        rows = [
            [
                comparison.row_name(each),
                *(texts.get((each, c), MISSING) for c in comparison.conditions),
            ]
            for each in comparison.labels
        ]
        families = family_starts(comparison.labels, comparison.families)
        header, name = ["method", *comparison.conditions], f"{comparison.slug}-{name}"
        return Table(comparison.title, heading, header, rows, notes, families=families, name=name)

    def table(self, measure: Measure) -> Table:
        if measure in (VALIDATION, NOISY_VAL) and not self.comparison.runs["val_fraction"].any():
            return Table(
                self.comparison.title, self.heading(measure), [], [], ["No validation split."]
            )
        cells, labels, conditions = (
            self.cells(measure),
            self.comparison.labels,
            self.comparison.conditions,
        )
        notes = [SPREAD, *self.test_notes(measure), *self.comparison.notes]
        table = self._table(measure.name, self.heading(measure), spread_texts(cells), notes)
        if not measure.compared:
            return table
        bold, underlined = (
            frozenset(
                (labels.index(label), 1 + conditions.index(c)) for label, c in cells.index[each]
            )
            for each in (cells["best"], cells["leader"] & ~cells["best"])
        )
        rows = table.rows
        if text := self.ceiling_text(measure):
            rows = [*rows, [CEILING, *[text] * len(conditions)]]
        return replace(table, rows=rows, bold=bold, underlined=underlined)

    def ceiling_text(self, measure: Measure) -> str:
        if (ceiling := self.comparison.ceiling) is None:
            return ""
        return "".join(spread_texts(cell_statistics(ceiling, measure.column)).values())

    def difference_table(self, measure: Measure) -> Table:
        def text(cell: Any) -> str:
            if cell.Index[0] == self.baseline and cell.n:
                return f"{cell.mean:.1f} {interval_text(cell.mean, cell.margin)}".strip()
            if math.isnan(cell.difference):
                return MISSING
            interval = interval_text(cell.difference, cell.difference_margin, "+")
            verdict = p_text(cell.p) if math.isnan(cell.p) else " *" * (cell.p <= LEVEL)
            return " ".join(f"{cell.difference:+.1f} {interval} {verdict}".split())

        baseline = self.comparison.name(self.baseline)
        notes = [
            f"{baseline} shows its own score, and the others their mean difference from it on "
            "the seeds that both have. In brackets, the 95% interval of each alone.",
            "* differs from the baseline by a paired t-test, with Holm's correction over the "
            "column, at 5%. No star does not mean equal.",
            *self.comparison.notes,
        ]
        heading = f'{self.comparison.scored} (points) against {baseline}, by "{measure.name}"'
        texts = {each.Index: text(each) for each in self.cells(measure).itertuples()}
        return self._table(f"{measure.name}-differences", heading, texts, notes)

    def tables(self, measures: list[Measure], differences: bool = False) -> Iterator[Table]:
        rules = [each for each in measures if each.compared]
        yield from map(self.table, rules)
        if differences and len(self.comparison.labels) > 1:
            yield from map(self.difference_table, filter(self.has, rules))
        others = (each for each in measures if not each.compared)
        yield from (self.table(each) for each in others if each is NOISY_VAL or self.has(each))
        if self.comparison.runs["divergence"].notna().any():
            yield theorem_table(self.comparison)

    def summary_rows(self, measures: list[Measure]) -> Iterator[dict[str, Any]]:
        """The tables' numbers, one row a cell."""
        about = self.comparison.runs.groupby(["label", "condition"], observed=True)[
            [
                "dataset",
                "recipe",
                "comparison",
                "method",
                "privileges",
                "ensemble",
                "recipe_lacks",
                "noise",
                "rate",
                "test_labels",
            ]
        ].first()
        terms = (Measure(term, term, "") for term in THEOREM_TERMS)
        for measure in (each for each in (*measures, *terms) if each.compared or self.has(each)):
            cells = self.cells(measure)
            numbers = cells[["mean", "sd", "n", "failed"]].assign(
                ci_low=cells["mean"] - cells["margin"], ci_high=cells["mean"] + cells["margin"]
            )
            tests = cells.reindex(columns=["leader", *TESTS])
            tests = tests.assign(baseline=self.baseline if measure.compared else None)
            rows = about.assign(measure=measure.name).join(numbers.round(4)).join(tests.round(6))
            rows = rows.reset_index().drop(columns="condition").rename(columns={"p": "p_holm"})
            rows["name"] = [*map(self.comparison.name, rows["label"])]
            rows["best"] = cells["best"].to_numpy() if measure.compared else None
            plain = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
            yield from (dict(zip(rows.columns, each, strict=True)) for each in plain)
        if self.comparison.ceiling:
            yield from Scoreboard(self.comparison.ceiling).summary_rows(measures)
