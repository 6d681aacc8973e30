"""The mean and spread over seeds of a score by epoch."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..results.record import Record
from ..results.rows import CURVES
from .comparisons import Comparison
from .statistics import Floats


@dataclass(frozen=True)
class Curve:
    # NaN in the epochs in which nothing was logged.
    mean: Floats
    # Zero for one seed.
    sd: Floats


Curves = dict[str, dict[str, Curve]]


def mean_curves(comparison: Comparison, records: dict[str, Record], name: str) -> Curves:
    """The curves of the score `name`, by condition and label."""
    finished = comparison.runs[comparison.runs["status"] == "ok"].sort_values(
        ["condition", "label"]
    )
    groups: dict[tuple[str, str], list[list[float | None]]] = defaultdict(list)
    for condition, label, run_id in finished[["condition", "label", "run_id"]].to_numpy():
        if name in records[run_id].curves:
            groups[condition, label].append(records[run_id].curves[name])
    found: Curves = {}
    for (condition, label), curves in groups.items():
        values = np.array(curves, float)
        if (counts := np.isfinite(values).sum(0)).any():
            mean = np.nansum(values, 0) / np.where(counts, counts, np.nan)
            sd = np.sqrt(np.nansum((values - mean) ** 2, 0) / np.maximum(counts - 1, 1))
            found.setdefault(condition, {})[label] = Curve(mean, sd)
    return found


def logged_curves(comparison: Comparison, records: dict[str, Record]) -> dict[str, Curves]:
    """The curves that methods logged, by name."""
    names = {name for each in comparison.runs["run_id"] for name in records[each].curves}
    found = {name: mean_curves(comparison, records, name) for name in sorted(names - {*CURVES})}
    return {name: each for name, each in found.items() if each}
