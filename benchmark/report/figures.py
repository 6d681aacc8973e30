"""The figures. Each function returns None where the results have nothing to draw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dat_bench.report.canvas import Styles, add_legend, panels
from dat_bench.report.comparisons import Comparison
from dat_bench.report.tables import Measure, cell_statistics
from dat_bench.store.record import Record

_ROLES: Styles = {
    "right": {"marker": "o", "s": 5, "linewidths": 0, "alpha": 0.55},
    "test": {"marker": "^", "s": 11, "linewidths": 0.3, "edgecolors": "black"},
    "wrong": {"marker": "x", "s": 9, "linewidths": 0.7},
}
_ROLE_NAMES = {"right": "training", "wrong": "training, wrong label", "test": "test"}


def _method_legend(figure: Figure, comparison: Comparison, styles: Styles, spread: str) -> None:
    note = "; ".join([f"{spread}: ±1 sd over seeds", *comparison.legend()])
    add_legend(figure, {label: styles[label] for label in comparison.labels}, note)


def accuracy_against_noise(
    comparison: Comparison, rules: list[Measure], styles: Styles
) -> Figure | None:
    """A column for each noise type and a row for each rule. Clean labels are every type's 0."""
    runs = comparison.runs
    rules = [rule for rule in rules if runs[rule.column].notna().any()]
    if not rules:
        return None
    # The label sets of `human`, and matrix files, share a panel at their own rates.
    runs = runs.assign(noise=runs["noise"].str.partition(":")[0])
    kinds = list(runs.loc[runs["noisy"], "noise"].unique()) or ["clean"]
    about = runs.groupby("condition", observed=True)[["noise", "rate"]].first()
    figure, axes = panels(
        len(rules) * len(kinds), len(kinds) if len(kinds) > 1 else len(rules), "Test accuracy (%)"
    )
    places = iter(axes)
    for rule in rules:
        cells = cell_statistics(comparison, rule.column).join(about, on="condition")
        for kind in kinds:
            ax = next(places)
            shown = cells[cells["noise"].isin([kind, "clean"])].sort_values("rate")
            for label, line in shown.groupby("label", observed=True):
                spread = line["sd"].fillna(0)
                ax.errorbar(line["rate"], line["mean"], spread, capsize=2, **styles[str(label)])
            if len(rates := shown["rate"].unique()) <= 6:
                ax.set_xticks(np.unique(rates.round(2)))
            ax.set(title=f'{kind}, rule "{rule.name}"', xlabel="Noise rate")
    _method_legend(figure, comparison, styles, "Bars")
    return figure


def curves_by_epoch(
    comparison: Comparison, records: dict[str, Record], curve: str, axis: str, styles: Styles
) -> Figure | None:
    """A panel for each noise setting, and a line with a band for each method."""
    finished = comparison.runs[comparison.runs["status"] == "ok"]
    drawn = finished[[records[each].curves[curve][0] is not None for each in finished["run_id"]]]
    if drawn.empty:
        return None
    conditions = drawn.groupby("condition", observed=True)
    figure, axes = panels(conditions.ngroups, 3, axis)
    for ax, (condition, runs) in zip(axes, conditions, strict=True):
        for label, ids in runs.groupby("label", observed=True)["run_id"]:
            values = np.array([records[each].curves[curve] for each in ids], dtype=float)
            epochs, mean = np.arange(1, values.shape[1] + 1), values.mean(0)
            style = styles[str(label)]
            ax.plot(epochs, mean, markevery=max(1, len(epochs) // 6), **style)
            if len(values) > 1:
                sd = values.std(0, ddof=1)
                ax.fill_between(epochs, mean - sd, mean + sd, color=style["color"], alpha=0.2, lw=0)
        ax.set(title=str(condition), xlabel="Epoch")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    _method_legend(figure, comparison, styles, "Bands")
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
        for role, look in _ROLES.items():
            some = points[points["role"] == role]
            ax.scatter(some["x"], some["y"], c=palette[some["true_label"]], **look)
        title = f"{run['label']}, {run['condition']}, seed {run['seed']}"
        ax.set(title=title, xticks=[], yticks=[])
    marks = replace(comparison, runs=mapped).legend()
    key = {
        name: {"marker": _ROLES[role]["marker"], "color": "0.3", "linestyle": ""}
        for role, name in _ROLE_NAMES.items()
    }
    add_legend(figure, key, "; ".join(["t-SNE, coloured by true class", *marks]))
    return figure
