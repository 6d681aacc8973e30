"""The mean and spread over seeds of a score by epoch."""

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
    finished = comparison.runs[comparison.runs["status"] == "ok"]
    found: Curves = {}
    for (condition, label), ids in finished.groupby(["condition", "label"], observed=True)[
        "run_id"
    ]:
        curves = [records[each].curves[name] for each in ids if name in records[each].curves]
        values = np.ma.masked_invalid(np.array(curves, float))
        if values.count():
            spread = values.std(0, ddof=1 if len(values) > 1 else 0)
            curve = Curve(values.mean(0).filled(np.nan), np.ma.filled(spread, 0))
            found.setdefault(str(condition), {})[str(label)] = curve
    return found


def logged_curves(comparison: Comparison, records: dict[str, Record]) -> dict[str, Curves]:
    """The curves that methods logged, by name."""
    names = {name for each in comparison.runs["run_id"] for name in records[each].curves}
    found = {name: mean_curves(comparison, records, name) for name in sorted(names - {*CURVES})}
    return {name: each for name, each in found.items() if each}
