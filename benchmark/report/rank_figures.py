"""Figures with a row for each method, which stay readable with any number of them."""

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from .canvas import wrapped
from .measures import SECONDS, Measure
from .ranking import Ranking
from .scoreboard import Scoreboard

_ROW_HEIGHT = 0.19
_MOST_COLUMNS = 3
# One style for each rule, as the methods go by their rows here.
_RULE_STYLES = (
    {"color": "#0072B2", "marker": "o"},
    {"color": "#D55E00", "marker": "D", "markerfacecolor": "white"},
    {"color": "#009E73", "marker": "^"},
)


def leaderboard(board: Scoreboard, rules: list[Measure]) -> Figure | None:
    """Every method under each rule, a panel for each noise setting, and its training time."""
    if not (rules := list(filter(board.has, rules))):
        return None
    conditions = board.comparison.conditions
    overall = board.overall(rules[0])
    labels = list(overall.sort_values(ascending=False).index)
    columns = min(_MOST_COLUMNS, len(conditions))
    rows = -(-len(conditions) // columns)
    size = (
        2.6 + 0.06 * max(map(len, labels)) + 2.6 * columns,
        rows * (_ROW_HEIGHT * len(labels) + 0.8) + 0.7,
    )
    figure = Figure(figsize=size, layout="constrained")
    widths = [3] * columns + [1.2]
    grid = figure.subplots(rows, columns + 1, sharey=True, squeeze=False, width_ratios=widths)
    places = np.arange(len(labels))
    for ax, condition in zip(grid[:, :-1].flat, conditions, strict=False):
        for shift, (rule, style) in enumerate(zip(rules, _RULE_STYLES, strict=False)):
            cells = board.cells(rule).xs(condition, level="condition").reindex(labels)
            ax.errorbar(
                cells["mean"],
                places + 0.25 * (shift - (len(rules) - 1) / 2),
                xerr=cells["margin"].fillna(0),
                **{"linestyle": "", "markersize": 3.5, "elinewidth": 0.8} | style,
                label=f'rule "{rule.name}"',
            )
        low, high = ax.get_xlim()
        ax.set(title=condition, xlabel=f"{board.comparison.scored} (%)")
        ax.set_xlim(max(low, 0), min(high, 100.5))
    seconds = board.overall(SECONDS).reindex(labels)
    grid[0, -1].barh(places, seconds, color="0.6", height=0.6)
    grid[0, -1].set(title="time", xlabel="Seconds a run")
    for spare in (*grid[:, :-1].flat[len(conditions) :], *grid[1:, -1]):
        spare.remove()
    grid[0, 0].set_yticks(places, labels)
    grid[0, 0].set_ylim(len(labels) - 0.4, -0.6)
    note = "; ".join(["Bars: 95% intervals over seeds", *board.comparison.legend()])
    entries = grid[0, 0].get_legend_handles_labels()
    figure.legend(
        *entries,
        loc="outside lower center",
        ncols=3,
        frameon=False,
        title=wrapped(note, figure),
        title_fontsize="small",
    )
    sns.despine(figure)
    return figure


def critical_difference(ranking: Ranking) -> Figure:
    """A bar beside the methods joins those that cannot be told apart."""
    ranks, groups = ranking.ranks, ranking.groups()
    figure = Figure(
        figsize=(
            5.2 + 0.07 * max(len(str(each)) for each in ranks.index),
            _ROW_HEIGHT * len(ranks) + 1.7,
        ),
        layout="constrained",
    )
    ax, bars = figure.subplots(1, 2, sharey=True, width_ratios=[24, max(2, len(groups))])
    places = np.arange(len(ranks))
    ax.hlines(places, 1, ranks, color="0.75", linewidth=0.8)
    ax.plot(ranks, places, "o", color="#0072B2", markersize=4)
    end = 1 + ranking.critical
    ax.plot([1, end], [-1, -1], "|-", color="black")
    ax.annotate(f"critical difference {ranking.critical:.1f}", (1, -1.3), fontsize="small")
    ax.set_yticks(places, [str(each) for each in ranks.index])
    ax.set(xlim=(0.8, max(len(ranks), end) + 0.2), ylim=(len(ranks) - 0.4, -2.4))
    ax.set_xlabel(f'Mean rank over {ranking.settings} settings, rule "{ranking.rule.name}"')
    for at, (low, high) in enumerate(groups):
        joined = places[(ranks >= low) & (ranks <= high)]
        bars.plot([at, at], [joined.min(), joined.max()], color="black", linewidth=2.5)
    bars.set_xlim(-1, max(1, len(groups)))
    bars.set_axis_off()
    figure.supxlabel(
        f"A bar joins methods that are not told apart:\n{ranking.verdict}.", fontsize="small"
    )
    sns.despine(ax=ax)
    return figure
