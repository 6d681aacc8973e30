"""The figures. Each function returns None where the results have nothing to draw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..results.record import Record
from ..utils.naming import UNCHANGED
from .canvas import LineStyles, add_legend, panels
from .comparisons import Comparison, legend_of
from .curves import Curves
from .measures import Measure
from .scoreboard import Scoreboard
from .styles import GREY, Style, shown_in_colour

_BACKGROUND = {"color": GREY, "linewidth": 0.7, "zorder": 1}
_ROLES: LineStyles = {
    "right": {"marker": "o", "s": 5, "linewidths": 0, "alpha": 0.55},
    "test": {"marker": "^", "s": 11, "linewidths": 0.3, "edgecolors": "black"},
    "wrong": {"marker": "x", "s": 9, "linewidths": 0.7},
}
_ROLE_NAMES = {"right": "training", "wrong": "training, wrong label", "test": "test"}


def axis_of(comparison: Comparison) -> str:
    return (
        "Agreement with\nheld-out noisy labels (%)"
        if comparison.noisy_test
        else "Test accuracy (%)"
    )


def _line_styles(labels: list[str], styles: dict[str, Style]) -> tuple[LineStyles, LineStyles]:
    """The styles of all lines, and those of the legend's entries."""
    coloured = {
        label: {
            "color": styles[label].colour,
            "linestyle": styles[label].dashes,
            "marker": styles[label].marker,
            "markersize": 3.5,
        }
        for label in shown_in_colour(labels, styles)
    }
    others = dict.fromkeys(set(labels) - coloured.keys(), _BACKGROUND)
    return coloured | others, coloured | ({f"{len(others)} others": _BACKGROUND} if others else {})


def _method_legend(figure: Figure, entries: LineStyles, spread: str) -> None:
    add_legend(figure, entries, "; ".join([f"{spread}: ±1 sd over seeds", *legend_of(entries)]))


def accuracy_against_noise(
    board: Scoreboard, rules: list[Measure], styles: dict[str, Style]
) -> Figure | None:
    """A column for each noise type and a row for each rule. Unchanged labels are every type's 0."""
    comparison, rules = board.comparison, list(filter(board.has, rules))
    if not rules:
        return None
    line_styles, entries = _line_styles(comparison.labels, styles)
    # The label sets of `human`, and matrix files, share a panel at their own rates.
    runs = comparison.runs.assign(noise=comparison.runs["noise"].str.partition(":")[0])
    kinds = list(runs.loc[runs["noisy"], "noise"].unique()) or list(runs["noise"].unique())
    about = runs.groupby("condition", observed=True)[["noise", "rate"]].first()
    columns = len(kinds) if len(kinds) > 1 else len(rules)
    figure, axes = panels(len(rules) * len(kinds), columns, axis_of(comparison))
    places = iter(axes)
    for rule in rules:
        cells = board.cells(rule).join(about, on="condition")
        for kind in kinds:
            ax = next(places)
            shown = cells[cells["noise"].isin([kind, *UNCHANGED])].sort_values("rate")
            for label, line in shown.groupby("label", observed=True):
                if (style := line_styles[str(label)]) is _BACKGROUND:
                    ax.plot(line["rate"], line["mean"], marker=".", **style)
                else:
                    ax.errorbar(
                        line["rate"], line["mean"], line["sd"].fillna(0), capsize=2, **style
                    )
            if len(rates := shown["rate"].unique()) <= 6:
                ax.set_xticks(np.unique(rates.round(2)))
            ax.set(title=f'{kind}, rule "{rule.name}"', xlabel="Noise rate")
    _method_legend(figure, entries, "Bars")
    return figure


def by_epoch(
    comparison: Comparison, curves: Curves, axis: str, styles: dict[str, Style]
) -> Figure | None:
    """A panel for each noise setting, and a line with a band for each method."""
    if not curves:
        return None
    drawn = {label for lines in curves.values() for label in lines}
    line_styles, entries = _line_styles(
        [each for each in comparison.labels if each in drawn], styles
    )
    figure, axes = panels(len(curves), 3, axis)
    for ax, (condition, lines) in zip(axes, curves.items(), strict=True):
        for label, curve in lines.items():
            mean, sd, style = curve.mean, curve.sd, line_styles[label]
            epochs = np.arange(1, len(mean) + 1)
            ax.plot(epochs, mean, markevery=max(1, len(epochs) // 6), **style)
            if style is not _BACKGROUND:
                ax.fill_between(epochs, mean - sd, mean + sd, color=style["color"], alpha=0.2, lw=0)
        ax.set(title=condition, xlabel="Epoch")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    _method_legend(figure, entries, "Bands")
    return figure


def feature_maps(comparison: Comparison, records: dict[str, Record]) -> Figure | None:
    """Methods side by side, a row for each noise setting, from the lowest seed that has a map."""
    runs = comparison.runs
    mapped = runs[["features" in records[each].diagnostics for each in runs["run_id"]]]
    if mapped.empty:
        return None
    mapped = mapped.sort_values(["condition", "label", "seed"])
    mapped = mapped.drop_duplicates(["condition", "label"])
    figure, axes = panels(len(mapped), min(4, mapped["label"].nunique()))
    for ax, (_, run) in zip(axes, mapped.iterrows(), strict=True):
        points = pd.DataFrame(records[run["run_id"]].diagnostics["features"])
        classes = int(points["true_label"].max()) + 1
        palette = np.array(sns.color_palette("colorblind" if classes <= 10 else "husl", classes))
        for role, style in _ROLES.items():
            some = points[points["role"] == role]
            ax.scatter(some["x"], some["y"], c=palette[some["true_label"]], **style)
        title = f"{run['label']}, {run['condition']}, seed {run['seed']}"
        ax.set(title=title, xticks=[], yticks=[])
    marks = replace(comparison, runs=mapped).legend()
    key = {
        name: {"marker": _ROLES[role]["marker"], "color": "0.3", "linestyle": ""}
        for role, name in _ROLE_NAMES.items()
    }
    add_legend(figure, key, "; ".join(["t-SNE, coloured by true class", *marks]))
    return figure
