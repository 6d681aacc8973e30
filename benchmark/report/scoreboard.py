"""A comparison's tables of methods by noise settings."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..results.rows import THEOREM_TERMS
from .cell_statistics import (
    MISSING,
    cell_statistics,
    compared_cells,
    interval_text,
    p_text,
    spread_texts,
)
from .comparisons import Comparison
from .measures import NOISY_VAL, VALIDATION, Measure
from .statistics import LEVEL
from .table import Table
from .theorem import theorem_table

BOLD = (
    "Bold: the best of its column, and any that paired t-tests cannot tell from it (Holm's "
    "correction over all pairs, 5%)."
)
# Below this, only very large gaps survive a correction.
_ENOUGH_SEEDS = 5


class Scoreboard:
    """A comparison with a baseline, and its cells for each measure, worked out once."""

    def __init__(self, comparison: Comparison, baseline: str | None = None) -> None:
        self.comparison, self.baseline = comparison, comparison.label_of(baseline)
        self._cells: dict[str, pd.DataFrame] = {}

    def cells(self, measure: Measure) -> pd.DataFrame:
        if measure.name not in self._cells:
            self._cells[measure.name] = (
                compared_cells(self.comparison, measure.column, self.baseline)
                if measure.compared
                else cell_statistics(self.comparison, measure.column)
            )
        return self._cells[measure.name]

    def overall(self, measure: Measure) -> "pd.Series[float]":
        """Each method's mean over the noise settings that it has."""
        return self.cells(measure)["mean"].groupby("label", observed=True).mean()

    def has(self, measure: Measure) -> bool:
        return bool(self.comparison.runs[measure.column].notna().any())

    def heading(self, measure: Measure) -> str:
        return measure.heading.format(scored=self.comparison.scored)

    def test_notes(self, measure: Measure) -> list[str]:
        cells = self.cells(measure)
        if not measure.compared or len(self.comparison.labels) == 1:
            return []
        seeds = int(cells["n"].max())
        if seeds < 2:
            return ["One seed: there is no spread, and no difference can be tested."]
        few = f"{seeds} seeds are too few to tell any but large gaps, so bold does not mean equal."
        single = "A cell with one seed is not tested."
        return [BOLD] + [few] * (seeds < _ENOUGH_SEEDS) + [single] * (1 in cells["n"].to_numpy())

    def _table(
        self, heading: str, texts: dict[Any, str], notes: list[str], bold: Any = ()
    ) -> Table:
        labels, conditions = self.comparison.labels, self.comparison.conditions
        rows = [
            [self.comparison.row_name(each), *(texts.get((each, c), MISSING) for c in conditions)]
            for each in labels
        ]
        places = frozenset((labels.index(each), 1 + conditions.index(c)) for each, c in bold)
        header = ["method", *conditions]
        return Table(self.comparison.title, heading, header, rows, notes, bold=places)

    def table(self, measure: Measure) -> Table:
        if measure in (VALIDATION, NOISY_VAL) and not self.comparison.runs["val_fraction"].any():
            return Table(
                self.comparison.title, self.heading(measure), [], [], ["No validation split."]
            )
        cells = self.cells(measure)
        notes = ["Mean ± sd (n) over seeds.", *self.test_notes(measure), *self.comparison.notes]
        bold = cells.index[cells["leader"]] if measure.compared else ()
        return self._table(self.heading(measure), spread_texts(cells), notes, bold)

    def difference_table(self, measure: Measure) -> Table:
        def text(cell: Any) -> str:
            if cell.Index[0] == self.baseline and cell.n:
                return f"{cell.mean:.1f} {interval_text(cell.mean, cell.margin)}".strip()
            if math.isnan(cell.difference):
                return MISSING
            interval = interval_text(cell.difference, cell.difference_margin, "+")
            verdict = p_text(cell.p) if math.isnan(cell.p) else " *" * (cell.p <= LEVEL)
            return " ".join(f"{cell.difference:+.1f} {interval} {verdict}".split())

        notes = [
            f"{self.baseline} shows its own score, and the others their mean difference from it on "
            "the seeds that both have. In brackets, the 95% interval of each alone.",
            "* differs from the baseline by a paired t-test, with Holm's correction over the "
            "column, at 5%. No star does not mean equal.",
            *self.comparison.notes,
        ]
        heading = f'{self.comparison.scored} (points) against {self.baseline}, by "{measure.name}"'
        return self._table(
            heading, {c.Index: text(c) for c in self.cells(measure).itertuples()}, notes
        )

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
            tests = cells.reindex(
                columns=["leader", "difference", "difference_margin", "pairs", "p"]
            )
            tests = tests.assign(baseline=self.baseline if measure.compared else None)
            rows = about.assign(measure=measure.name).join(numbers.round(4)).join(tests.round(6))
            rows = rows.reset_index().drop(columns="condition").rename(columns={"p": "p_holm"})
            for row in rows.astype(object).to_dict("records"):
                yield {str(key): None if pd.isna(value) else value for key, value in row.items()}
