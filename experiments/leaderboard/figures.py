"""The figures of docs/findings.md."""

import seaborn
from matplotlib.figure import Figure
from tables import by_setting, mean_leads, noisy_synthetic, rank_correlations

from dat_bench.report.styles import COLOURS, GREY

_BLACK, _ORANGE, _BLUE = COLOURS[:3]


def leads(cells):
    """A row for each method that gets no help, and a dot for each setting."""
    plain = cells[~cells["helped"]]
    real = plain[plain["real"]]
    order = mean_leads(real).index[::-1]
    figure = Figure(figsize=(8.4, 5.6), layout="constrained")
    *sides, times = figure.subplots(1, 3, sharey=True, width_ratios=[3, 3, 1.2])
    for axes, some, title, colour in zip(
        sides, (real, noisy_synthetic(plain)), ("Real", "Synthetic"), (_BLUE, _ORANGE), strict=True
    ):
        table = by_setting(some, "lead").loc[order]
        for number, setting in enumerate(table):
            label = None if number else f"each of {len(table.columns)} settings"
            axes.scatter(table[setting], order, 10, GREY, label=label)
        axes.scatter(table.mean(axis=1), order, 28, colour, label="their mean")
        axes.axvline(0, color=_BLACK, linewidth=0.8)
        axes.set(title=f"{title} wrong labels", xlabel="Lead over CE (points of test accuracy)")
        axes.legend(loc="lower right", fontsize=8, framealpha=1, handletextpad=0)
    sides[1].sharex(sides[0])
    sides[0].set_xlim(*by_setting(plain, "lead").stack().agg(["min", "max"]) * 1.08)
    times.barh(order, by_setting(real, "time").median(axis=1)[order], 0.6, color=GREY)
    times.set(title="Time", xlabel="Multiples of CE's", ylim=(-0.7, len(order) - 0.3))
    for axes in (*sides, times):
        axes.grid(axis="y", color="0.94")
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=8.5, left=False)
    seaborn.despine(figure, left=True)
    return figure


def correlations(cells):
    figure = Figure(figsize=(7.4, 6), layout="constrained")
    axes, table = figure.subplots(), rank_correlations(cells)
    bar = {"label": "Spearman's correlation of the methods' order"}
    numbers = {"annot": True, "fmt": ".1f", "annot_kws": {"size": 8}}
    seaborn.heatmap(table, vmin=-1, vmax=1, cmap="RdBu", cbar_kws=bar, ax=axes, **numbers)
    real = cells[cells["real"]]["setting"].nunique()
    for line in (axes.axhline, axes.axvline):
        line(real, color=_BLACK, linewidth=1.2)
    axes.set(xlabel="", ylabel="")
    return figure
