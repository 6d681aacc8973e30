"""Mean ranks over noise settings and data sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..config.recipe import PRETRAINED
from ..utils.naming import counted
from .comparisons import with_failures
from .measures import Measure
from .ordering import shared_part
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
    # By label, in the report's order.
    ranks: pd.Series[float]
    p: float
    critical: float
    # By label, each with a count of its failed runs.
    names: dict[str, str]
    # The settings that are not counted.
    skipped: int

    @property
    def verdict(self) -> str:
        if self.p > LEVEL:
            return f"Friedman's test finds no difference (p = {self.p:.2g})"
        return (
            f"ranks over {self.critical:.1f} apart differ (Friedman p = {self.p:.2g}; Nemenyi, 5%)"
        )

    @property
    def notes(self) -> list[str]:
        left_out = [name for label, name in self.names.items() if label not in self.ranks]
        notes = [
            f"Not ranked, for lack of a result in every setting: {', '.join(left_out)}."
        ] * bool(left_out)
        notes += [
            f"Not counted, since some methods lack them: {counted(self.skipped, 'setting')}."
        ] * bool(self.skipped)
        return notes + ["A failed run counts as 0."] * any(
            e.endswith(" failed)") for e in self.names.values()
        )


def once_each(boards: list[Scoreboard]) -> list[Scoreboard]:
    """A data set counts once, by its largest table, if that has over half the widest's methods."""
    widest = max(len(each.comparison.labels) for each in boards)
    chosen: list[Scoreboard] = []
    for board in sorted(
        boards, key=lambda e: -len(e.comparison.labels) * len(e.comparison.conditions)
    ):
        is_new = not any(
            _same_data(*(e.comparison.runs.iloc[0] for e in (board, other))) for other in chosen
        )
        chosen += [board] * (is_new and 2 * len(board.comparison.labels) > widest)
    return [each for each in boards if each in chosen]


def rankings(
    boards: list[Scoreboard], rule: Measure, order: Sequence[str] = ()
) -> Iterator[Ranking]:
    """One for each comparison, and one over the data sets that share most of their methods."""
    scopes = [(each.comparison.title, each.comparison.slug, [each]) for each in boards]
    if len(together := once_each(boards)) > 1:
        names = ", ".join(each.comparison.runs["dataset"].iloc[0] for each in together)
        scopes.append((f"{names} together", "all", together))
    for title, slug, scope in scopes:
        table = pd.concat(each.standings(rule) for each in scope)
        table = table[[each for each in order or table.columns if each in table.columns]]
        shared = shared_part(table)
        if shared.shape[1] >= _FEWEST_METHODS and len(shared) >= _FEWEST_SETTINGS:
            found, name = mean_ranks(shared.to_numpy(float)), scope[0].comparison.marked_name
            named = {
                label: with_failures(
                    name(label), sum(e.comparison.failures.get(label, 0) for e in scope)
                )
                for label in table.columns
            }
            ranks, skipped = pd.Series(found.mean, shared.columns), len(table) - len(shared)
            yield Ranking(
                title, slug, rule, len(shared), ranks, found.p, found.critical, named, skipped
            )


def _same_data(first: pd.Series[Any], second: pd.Series[Any]) -> bool:
    """Data is known by its contents, but a pretrained backbone or another size changes those."""

    def preparation(run: pd.Series[Any]) -> tuple[str, ...]:
        pretrained = run["backbone"] if run["backbone"].startswith(PRETRAINED) else ""
        return pretrained, str(run["frozen"]), str(run["image_size"])

    prepared_otherwise = preparation(first) != preparation(second)
    return first["data"] == second["data"] or (
        first["dataset"] == second["dataset"] and prepared_otherwise
    )


def rank_table(ranking: Ranking) -> Table:
    rows = [[ranking.names[str(label)], f"{rank:.1f}"] for label, rank in ranking.ranks.items()]
    heading = f'Mean rank over {ranking.settings} settings, by "{ranking.rule.name}"; 1 is best'
    notes = [f"{ranking.verdict[0].upper()}{ranking.verdict[1:]}.", *ranking.notes]
    name = f"{ranking.slug}-ranks-{ranking.rule.name}"
    return Table(ranking.title, heading, ["method", "mean rank"], rows, notes, name=name)
