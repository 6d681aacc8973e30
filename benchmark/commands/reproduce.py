"""A protocol as an experiment, and its runs beside the published figures."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..config.experiment import Experiment, read_experiment
from ..config.protocols import PROTOCOLS, Protocol
from ..execution.sweep import execute
from ..report.cell_statistics import MISSING, cell_statistics, spread_texts
from ..report.comparisons import comparisons_of, legend_of
from ..report.table import Table
from ..results.frames import runs_frame
from ..utils.errors import UsageError, match_name
from ..utils.naming import noise_name
from .run import plan_experiment


def _recipe(name: str, method: str) -> str:
    return PROTOCOLS[name].recipes.get(method, name)


def experiment_for(name: str, **options: Any) -> Experiment:
    """`options` are those of `run`, and narrow or change the protocol."""
    protocol = PROTOCOLS[name]
    if options.get("recipe") or options.get("config"):
        raise UsageError("A reproduction has its paper's recipe. For another, use `dat-bench run`.")
    stated: dict[str, Any] = {
        "methods": list(protocol.published),
        "datasets": protocol.dataset,
        "noise": protocol.noise_settings,
        "trusted": protocol.trusted,
        "seeds": protocol.seeds,
        "precision": protocol.precision,
    }
    experiment = read_experiment(**stated | options)
    [grid] = experiment.grids
    methods = [match_name(f"method of {name}", each, protocol.published) for each in grid.methods]
    grids = [grid.model_copy(update={"methods": [m], "recipe": _recipe(name, m)}) for m in methods]
    return replace(experiment, grids=grids)


def beside_published(name: str, runs: pd.DataFrame) -> pd.DataFrame:
    """One row a cell. A cell that departs from the protocol has no published figure."""
    protocol, rows = PROTOCOLS[name], []
    for comparison in comparisons_of(runs):
        texts = spread_texts(cell_statistics(comparison, protocol.column), digits=2)
        for cell, some in comparison.runs.groupby(["label", "condition"], observed=True):
            run = some.iloc[0]
            noise = noise_name(run["noise"], run["rate"], ":")
            departs = run["changed_recipe"] or run["changed_settings"]
            departs = departs or run["trusted"] != protocol.trusted
            departs = departs or protocol.precision not in (None, run["precision"])
            faithful = not departs and pd.isna(run["subset"]) and run["dataset"] == protocol.dataset
            figures = dict(zip(protocol.noise, protocol.published[run["method"]], strict=True))
            rows.append(
                {
                    "method": run["method"],
                    "label": run["label"],
                    "noise": noise,
                    "rate": run["rate"],
                    "recipe": run["recipe"],
                    "follows_protocol": faithful,
                    "ours": some[protocol.column].mean(),
                    "ours_text": texts[cell],
                    "published": figures.get(noise) if faithful else None,
                }
            )
    cells = pd.DataFrame(_areas(protocol, pd.DataFrame(rows)) if protocol.rates else rows)
    cells = cells.drop(columns="rate").astype({"published": float})
    return cells.assign(difference=cells["ours"] - cells["published"])


def _areas(protocol: Protocol, cells: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """For each method and type of noise, the area under the mean error as the rate grows."""
    kinds = cells["noise"].str.partition(":")[0]
    for _, curve in cells.assign(noise=kinds).sort_values("rate").groupby(["noise", "label"]):
        first = {name: curve[name].iloc[0] for name in curve.columns}
        figures = dict(zip(protocol.noise, protocol.published[first["method"]], strict=True))
        faithful = curve["follows_protocol"].all() and (*curve["rate"],) == protocol.rates
        area = np.trapezoid(100 - curve["ours"], curve["rate"]) if len(curve) > 1 else np.nan
        yield first | {
            "follows_protocol": faithful,
            "ours": area,
            "ours_text": MISSING if np.isnan(area) else f"{area:.2f}",
            "published": figures.get(first["noise"]) if faithful else None,
        }


def published_table(name: str, runs: pd.DataFrame) -> Table:
    protocol, cells = PROTOCOLS[name], beside_published(name, runs)

    def figure(value: float, form: str) -> str:
        return MISSING if pd.isna(value) else format(value, form)

    rows = [
        [
            c["label"],
            c["noise"],
            c["ours_text"],
            figure(c["published"], ".2f"),
            figure(c["difference"], "+.2f"),
        ]
        for c in cells.to_dict("records")
    ]
    legend = legend_of(cells["label"])
    ours = "Ours: the mean over seeds." if protocol.rates else "Ours: mean ± sd (n) over seeds."
    notes = [ours, *legend, f"Source: {protocol.source}."]
    if protocol.departures:
        notes.append(f"Where we depart from it: {protocol.departures}.")
    if cells["recipe"].nunique() > 1:
        notes.append("Each method has its own recipe here, so the rows are not like for like.")
    if not cells["follows_protocol"].all():
        notes.append("Runs that depart from the protocol are not set beside published figures.")
    header = ["method", "noise", "ours", "published", "difference"]
    measure = "Area under the test error" if protocol.rates else "Test accuracy"
    return Table(name, f"{measure} (%): {protocol.rule}", header, rows, notes, stubs=2)


def reproduce(name: str, *, quiet: bool = False, **options: Any) -> pd.DataFrame:
    """Run a paper's protocol, and return ours, theirs and the difference for each cell."""
    name = match_name("protocol", name, PROTOCOLS)
    runs = runs_frame(execute(plan_experiment(experiment_for(name, **options), quiet), quiet))
    return beside_published(name, runs).drop(columns=["label", "ours_text"])
