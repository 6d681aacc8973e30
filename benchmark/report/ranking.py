"""Mean ranks over noise settings and data sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..config.recipe import PRETRAINED
from .measures import Measure
from .scoreboard import Scoreboard
from .statistics import LEVEL, mean_ranks
from .table import Table

_FEWEST_METHODS, _FEWEST_SETTINGS = 3, 2


@dataclass(frozen=True)
class Ranking:
    title: str
    slug: str
    rule: Measure
    settings: int
    # Best first.
    ranks: "pd.Series[float]"
    p: float
    critical: float
    left_out: list[str]

    @property
    def verdict(self) -> str:
        if self.p > LEVEL:
            return f"Friedman's test finds no difference (p = {self.p:.2g})"
        return (
            f"ranks over {self.critical:.1f} apart differ (Friedman p = {self.p:.2g}; Nemenyi, 5%)"
        )

    def groups(self) -> list[tuple[float, float]]:
        """The longest spans of ranks that cannot be told apart."""
        ranks, spans = self.ranks.tolist(), {}
        for low in reversed(ranks):
            reach = self.critical if self.p <= LEVEL else len(ranks)
            spans[max(each for each in ranks if each - low <= reach)] = low
        return sorted((low, high) for high, low in spans.items() if high > low)


def rankings(scoreboards: list[Scoreboard], rule: Measure) -> Iterator[Ranking]:
    """One for each comparison, and one over the data sets that share most of their methods."""
    comparisons = [each.comparison for each in scoreboards]
    means = [each.cells(rule)["mean"].unstack("label") for each in scoreboards]
    tables = [each.set_axis(each.columns.astype(str), axis=1).dropna(how="all") for each in means]
    scopes = [
        (each.title, each.slug, table) for each, table in zip(comparisons, tables, strict=True)
    ]
    # A data set counts once, by its largest table, and only if that has over half as many methods
    # as the widest.
    widest = max(table.shape[1] for table in tables)
    counted: list[tuple[pd.Series[Any], pd.DataFrame]] = []
    by_size = sorted(zip(comparisons, tables, strict=True), key=lambda each: each[1].size)
    for comparison, table in reversed(by_size):
        run = comparison.runs.iloc[0]
        if 2 * table.shape[1] > widest and not any(_same_data(run, each) for each, _ in counted):
            counted.insert(0, (run, table))
    if len(counted) > 1:
        names = ", ".join(sorted(run["dataset"] for run, _ in counted))
        scopes.append((f"{names} together", "all", pd.concat(table for _, table in counted)))
    for title, slug, table in scopes:
        whole = table.dropna(axis=1)
        if whole.shape[1] >= _FEWEST_METHODS and len(whole) >= _FEWEST_SETTINGS:
            found = mean_ranks(whole.to_numpy(float))
            ranks = pd.Series(found.mean, whole.columns).sort_values(kind="stable")
            left_out = [each for each in table.columns if each not in whole.columns]
            yield Ranking(title, slug, rule, len(whole), ranks, found.p, found.critical, left_out)


def _same_data(first: "pd.Series[Any]", second: "pd.Series[Any]") -> bool:
    """Data is known by its contents, but a pretrained backbone or another size changes those."""

    def preparation(run: "pd.Series[Any]") -> tuple[str, ...]:
        pretrained = run["backbone"] if run["backbone"].startswith(PRETRAINED) else ""
        return pretrained, str(run["frozen"]), str(run["image_size"])

    prepared_otherwise = preparation(first) != preparation(second)
    return first["data"] == second["data"] or (
        first["dataset"] == second["dataset"] and prepared_otherwise
    )


def rank_table(alike: list[Ranking]) -> Table:
    """Rankings of one scope, a column for each rule."""
    first = alike[0]
    rows = [
        [str(label), *(f"{each.ranks.get(label, float('nan')):.1f}" for each in alike)]
        for label in first.ranks.index
    ]
    notes = [f'Rule "{each.rule.name}": {each.verdict}.' for each in alike]
    if first.left_out:
        notes.append(
            f"Not ranked, for lack of a result in every setting: {', '.join(first.left_out)}."
        )
    heading = f"Mean rank over {first.settings} settings; 1 is best"
    return Table(first.title, heading, ["method", *(each.rule.name for each in alike)], rows, notes)
