"""Figures with a row for each method, which stay readable with any number of them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .canvas import LETTER, LineStyles, panels, shortened
from .comparisons import HIGHLIGHT, legend_of
from .ranking import Ranking
from .styles import COLOURS

_ROW, _WIDEST_NAME = 0.115, 1.45
# One style for each rule, as the methods go by their rows here.
_RULE_STYLES: tuple[dict[str, str], ...] = (
    {"color": COLOURS[2], "marker": "o"},
    {"color": COLOURS[1], "marker": "D", "markerfacecolor": "white"},
    {"color": COLOURS[3], "marker": "^"},
)


def _rows(names: list[str], axis: str, legend: LineStyles, notes: list[str]) -> tuple[Figure, Axes]:
    short = [shortened(each, _WIDEST_NAME) for each in names]
    left, note = (
        0.2 + LETTER * max(map(len, short)),
        " ".join(notes + [f"{e}." for e in legend_of(names)]),
    )
    figure, [ax] = panels(1, axis, "", legend, note, left, max(0.5, _ROW * len(names)))
    # Plain texts, since as many ticks would take several times as long.
    for at, name in enumerate(short):
        ax.text(-0.02, at, name, ha="right", va="center", transform=ax.get_yaxis_transform())
        if name.startswith(HIGHLIGHT):
            ax.axhspan(at - 0.5, at + 0.5, color="#fff1c2", lw=0, zorder=0)
    ax.set(yticks=[], ylim=(len(names) - 0.5, -0.5))
    ax.hlines(
        range(len(names)), 0, 1, "0.92", lw=0.5, zorder=0.5, transform=ax.get_yaxis_transform()
    )
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, ax


def leaderboard(
    means: dict[str, pd.DataFrame], names: list[str], axis: str, notes: list[str]
) -> Figure:
    """`means` has for each rule each method's `mean`, and its interval from `low` to `high`."""
    styles = {
        rule: {"linestyle": ""} | style for rule, style in zip(means, _RULE_STYLES, strict=False)
    }
    figure, ax = _rows(
        names, axis, {f'rule "{rule}"': style for rule, style in styles.items()}, notes
    )
    for shift, (rule, table) in enumerate(means.items()):
        places = np.arange(len(names)) + 0.3 * (shift - (len(means) - 1) / 2)
        ax.hlines(places, table["low"], table["high"], styles[rule]["color"], lw=0.6)
        ax.plot(table["mean"], places, **styles[rule])  # type: ignore[arg-type]
    ax.set_xlim(np.clip(ax.get_xlim(), -1, 101))  # type: ignore[arg-type]
    return figure


def mean_ranks(ranking: Ranking) -> Figure:
    """A bar is as long as the critical difference, so methods differ if theirs do not meet."""
    ranks, half = ranking.ranks.to_numpy(), ranking.critical / 2
    notes = [f"Bars are as long as the critical difference: {ranking.verdict}.", *ranking.notes]
    axis = f'Mean rank, rule "{ranking.rule.name}"'
    figure, ax = _rows([ranking.names[each] for each in ranking.ranks.index], axis, {}, notes)
    ax.hlines(range(len(ranks)), ranks - half, ranks + half, COLOURS[2], lw=0.6)
    ax.plot(ranks, range(len(ranks)), "o", color=COLOURS[2])
    ax.set(xlim=(0.7, len(ranks) + 0.3), title=f"Over {ranking.settings} settings")
    return figure
