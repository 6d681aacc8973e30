"""Which figures a report has, each with all that another process needs to draw it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..results.record import Record
from . import figures, rank_figures
from .comparisons import Comparison, with_failures
from .curves import Curves, logged_curves, mean_curves
from .measures import Measure
from .ordering import shared_part
from .ranking import Ranking
from .scoreboard import Scoreboard
from .statistics import margin
from .styles import styles_of
from .sweeps import Sweep, sweeps_of

# The file's name, the title, and what draws it.
Drawing = tuple[str, str, Callable[[], Figure]]
LEARNED = "Wrong labels learned (%)"


@dataclass(frozen=True)
class Section:
    """One comparison's share of the figures and the page."""

    board: Scoreboard
    accuracy: Curves
    memorised: Curves
    logged: dict[str, Curves]
    sweeps: list[Sweep]

    @classmethod
    def of(cls, board: Scoreboard, records: dict[str, Record]) -> Section:
        comparison = board.comparison
        curves = (mean_curves(comparison, records, each) for each in ("test_acc", "memorised"))
        return cls(
            board,
            next(curves),
            next(curves),
            logged_curves(comparison, records),
            sweeps_of(comparison, records),
        )


def _safe(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)[:40]


def drawings(
    sections: list[Section],
    rules: list[Measure],
    ranked: list[Ranking],
    records: dict[str, Record],
    priority: list[str],
) -> Iterator[Drawing]:
    """The first methods of `priority` are drawn in colour."""
    for section in sections:
        comparison = section.board.comparison
        for name, draw in _of_section(
            section, [*filter(section.board.has, rules)], records, priority
        ):
            yield f"{comparison.slug}-{name}", comparison.title, draw
    for each in ranked:
        yield (
            f"{each.slug}-ranks-{each.rule.name}",
            each.title,
            partial(rank_figures.mean_ranks, each),
        )


def _of_section(
    section: Section, rules: list[Measure], records: dict[str, Record], priority: list[str]
) -> Iterator[tuple[str, Callable[[], Figure]]]:
    board, comparison = section.board, section.board.comparison
    names = {
        e: with_failures(comparison.marked_name(e), comparison.failures.get(e, 0))
        for e in comparison.labels
    }
    axis = "Held-out agreement (%)" if comparison.noisy_test else "Test accuracy (%)"

    def lines(curves: Curves | None = None) -> figures.Lines:
        drawn = [e for e in names if curves is None or any(e in each for each in curves.values())]
        return figures.Lines(
            {e: names[e] for e in drawn}, styles_of(priority, drawn), comparison.highlighted
        )

    if rules:
        yield "leaderboard", _leaderboard(board, rules, names, axis)
        cells = {each.name: board.cells(each)[["mean", "sd", "failed"]] for each in rules}
        # The label sets of `human`, and matrix files, share a panel at their own rates.
        about = comparison.runs.groupby("condition", observed=True)[["noise", "rate"]].first()
        about["noise"] = about["noise"].str.partition(":")[0]
        with_rates = {rule: each.join(about, on="condition") for rule, each in cells.items()}
        yield "accuracy", partial(figures.against_noise, with_rates, axis, lines())
        for number, sweep in enumerate(section.sweeps):
            name = f"sweep-{_safe(sweep.method)}_{_safe(sweep.setting)}" + f"_{number}" * bool(
                sweep.others
            )
            swept = {rule: each.loc[[*sweep.values]] for rule, each in cells.items()}
            yield name, partial(figures.against_setting, sweep, swept, axis)
    by_epoch = {"curves": (section.accuracy, axis), "memorisation": (section.memorised, LEARNED)}
    by_epoch |= {f"logged-{_safe(name)}": (each, name) for name, each in section.logged.items()}
    for name, (curves, quantity) in by_epoch.items():
        if curves:
            yield name, partial(figures.by_epoch, curves, quantity, lines(curves))
    if maps := _feature_maps(comparison, records):
        yield "features", partial(figures.feature_maps, maps)


def _leaderboard(
    board: Scoreboard, rules: list[Measure], names: dict[str, str], axis: str
) -> Callable[[], Figure]:
    """Each method's mean over the settings that they share."""
    shared = shared_part(board.standings(rules[0]))
    runs, means = board.comparison.runs, {}
    runs = runs[runs["condition"].isin(shared.index)]
    for rule in rules:
        scores = runs[rule.column].mask(runs["status"] == "failed", 0)
        by_seed = scores.groupby([runs["label"], runs["seed"]], observed=True).agg(
            ["mean", "count"]
        )
        whole = by_seed["mean"][by_seed["count"] == len(shared)].groupby("label", observed=True)
        mean = board.standings(rule).reindex(shared.index)[shared.columns].mean()
        reach = pd.Series(
            margin(whole.std().to_numpy(), whole.count().to_numpy()), whole.std().index.astype(str)
        )
        table = pd.DataFrame({"mean": mean, "low": mean - reach, "high": mean + reach})
        means[rule.name] = table.reindex([*names])
    notes = [
        f"The mean over {', '.join(map(str, shared.index))}, with its 95% interval over seeds."
    ]
    notes += ["A method with no mark lacks some of these."] * (len(shared.columns) < len(names))
    notes += ["A failed run counts as 0."] * bool(board.comparison.failures)
    return partial(rank_figures.leaderboard, means, [*names.values()], axis, notes)


def _feature_maps(comparison: Comparison, records: dict[str, Record]) -> dict[str, dict[str, Any]]:
    """For each method and noise setting, that of the lowest seed which has one."""
    runs = comparison.runs
    mapped = runs[["features" in records[each].diagnostics for each in runs["run_id"]]]
    mapped = mapped.sort_values(["condition", "label", "seed"]).drop_duplicates(
        ["condition", "label"]
    )
    return {
        f"{comparison.name(label)}, {condition}": records[run_id].diagnostics["features"]
        for label, condition, run_id in mapped[["label", "condition", "run_id"]].to_numpy()
    }
