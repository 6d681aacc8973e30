"""Figures with a line for each method or noise setting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from ..utils.naming import UNCHANGED
from .canvas import LineStyles, panels, shortened
from .comparisons import legend_of, with_failures
from .curves import Curves
from .styles import GREY, Style, style_at
from .sweeps import Sweep

_BACKGROUND: dict[str, Any] = {"color": GREY, "linewidth": 0.5, "zorder": 1}
_ROLES: LineStyles = {
    "right": {"marker": "o", "s": 3, "linewidths": 0, "alpha": 0.55},
    "test": {"marker": "^", "s": 7, "linewidths": 0.3, "edgecolors": "black"},
    "wrong": {"marker": "x", "s": 6, "linewidths": 0.5},
}
_ROLE_NAMES = {"right": "training", "wrong": "training, wrong label", "test": "test"}


def _line(style: Style, bold: bool = False) -> dict[str, Any]:
    emphasis = {"linewidth": 1.7, "zorder": 4} if bold else {}
    return {"color": style.colour, "dashes": style.dashes, "marker": style.marker} | emphasis


@dataclass(frozen=True)
class Lines:
    """The methods of a figure, by label. Those with no style are grey."""

    names: dict[str, str]
    styles: dict[str, Style]
    highlighted: frozenset[str]

    def of(self, label: str) -> dict[str, Any]:
        return _line(self.styles[label], label in self.highlighted)

    @property
    def legend(self) -> LineStyles:
        others = len(self.names) - len(self.styles)
        named = {self.names[each]: self.of(each) for each in self.styles}
        return named | ({f"{others} other{'s' * (others > 1)}": _BACKGROUND} if others else {})

    def note(self, spread: str) -> str:
        failed = [
            e
            for label, e in self.names.items()
            if label not in self.styles and e.endswith(" failed)")
        ]
        notes = [f"{spread}: ±1 sd over seeds", *legend_of(self.legend)]
        return "; ".join(notes + [f"among the others, {', '.join(failed)}"] * bool(failed))


def _in_grey(ax: Axes, lines: list[tuple[Any, Any]], **style: Any) -> None:
    """As one line with gaps, which is far quicker to draw than many."""
    if lines:
        x, y = (np.concatenate([np.r_[each[part], np.nan] for each in lines]) for part in (0, 1))
        ax.plot(x, y, **_BACKGROUND, **style)


def _titled(ax: Axes, title: str) -> None:
    ax.set_title(shortened(title, ax.get_position().width * 3.25 + 0.1))
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))


def against_noise(cells: dict[str, pd.DataFrame], axis: str, lines: Lines) -> Figure:
    """A panel for each noise type and rule. `cells` is by rule, with each `noise` and `rate`."""
    types = [*next(iter(cells.values()))["noise"].unique()]
    # Unchanged labels are every type's rate 0.
    kinds = [each for each in types if each not in UNCHANGED] or types
    figure, axes = panels(
        len(cells) * len(kinds), "Noise rate", axis, lines.legend, lines.note("Bars")
    )
    for ax, (kind, rule) in zip(axes, ((k, r) for k in kinds for r in cells), strict=True):
        shown = cells[rule][cells[rule]["noise"].isin([kind, *UNCHANGED])].sort_values("rate")
        grey = []
        for label, line in shown.groupby("label", observed=True):
            rates, means, sd = line[["rate", "mean", "sd"]].to_numpy(float).T
            if label in lines.styles:
                ax.plot(rates, means, **lines.of(str(label)))
                ax.vlines(
                    rates, means - sd, means + sd, lines.styles[str(label)].colour, linewidth=0.6
                )
            else:
                grey.append((rates, means))
        _in_grey(ax, grey, marker=".")
        if len(rates := shown["rate"].round(2).unique()) <= 4:
            ax.set_xticks(rates)
        _titled(ax, f"{kind}, {rule}")
    return figure


def by_epoch(curves: Curves, axis: str, lines: Lines) -> Figure:
    """A panel for each noise setting, and a line with a band for each method."""
    figure, axes = panels(len(curves), "Epoch", axis, lines.legend, lines.note("Bands"))
    for ax, (condition, found) in zip(axes, curves.items(), strict=True):
        grey = []
        for label, curve in found.items():
            mean, sd, epochs = curve.mean, curve.sd, np.arange(1, len(curve.mean) + 1)
            if label in lines.styles:
                ax.plot(epochs, mean, markevery=max(1, len(epochs) // 4), **lines.of(label))
                ax.fill_between(
                    epochs, mean - sd, mean + sd, color=lines.styles[label].colour, alpha=0.15, lw=0
                )
            else:
                grey.append((epochs, mean))
        _in_grey(ax, grey)
        ax.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
        _titled(ax, condition)
    return figure


def against_setting(sweep: Sweep, cells: dict[str, pd.DataFrame], axis: str) -> Figure:
    """A panel for each rule, and a line for each noise setting. `cells` is by rule."""
    first = next(iter(cells.values()))
    failed = first["failed"].groupby("condition", observed=True).sum()
    styles = {str(each): _line(style_at(at)) for at, each in enumerate(failed.index)}
    legend = {with_failures(each, failed[each]): style for each, style in styles.items()}
    figure, axes = panels(len(cells), sweep.axis, axis, legend, "Bars: ±1 sd over seeds")
    values = [*sweep.values.values()]
    places = np.array(values if sweep.is_numeric else range(len(values)), float)
    for ax, (rule, found) in zip(axes, cells.items(), strict=True):
        for condition, style in styles.items():
            line = found.xs(condition, level="condition").reindex([*sweep.values])
            ax.errorbar(places, line["mean"], line["sd"].fillna(0), elinewidth=0.6, **style)
        ax.set_xscale("log" if sweep.is_logarithmic else "linear")
        ax.xaxis.set_minor_locator(NullLocator())
        step = len(values) // 6 + 1
        ax.set_xticks(
            places[::step], [f"{e:g}" if isinstance(e, float) else str(e) for e in values[::step]]
        )
        _titled(ax, f'rule "{rule}"')
    return figure


def feature_maps(maps: dict[str, dict[str, Any]]) -> Figure:
    """A panel for each run's map, by its title."""
    from seaborn import color_palette  # Slow to import.

    key = {
        name: {"marker": _ROLES[role]["marker"], "color": "0.3", "linestyle": ""}
        for role, name in _ROLE_NAMES.items()
    }
    note = "; ".join(["t-SNE, coloured by true class", *legend_of(maps)])
    figure, axes = panels(len(maps), "", "", key, note, left=0.1)
    for ax, (title, stored) in zip(axes, maps.items(), strict=True):
        points = pd.DataFrame(stored)
        classes = int(points["true_label"].max()) + 1
        palette = np.array(color_palette("colorblind" if classes <= 10 else "husl", classes))
        spans = np.ptp(points[["x", "y"]].to_numpy(), axis=0)
        points[["x", "y"]] = (points[["x", "y"]] - points[["x", "y"]].min()) / np.maximum(
            spans, 1e-9
        )
        for role, style in _ROLES.items():
            some = points[points["role"] == role]
            ax.scatter(some["x"], some["y"], c=palette[some["true_label"]], **style)
        _titled(ax, title)
        ax.set(xticks=[], yticks=[])
    return figure
