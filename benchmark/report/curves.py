"""The mean and spread over seeds of a score by epoch."""

from dataclasses import dataclass

import numpy as np

from dat_bench.report.comparisons import Comparison
from dat_bench.report.statistics import Floats
from dat_bench.store.record import Record


@dataclass(frozen=True)
class Curve:
    mean: Floats
    # Zero for one seed.
    sd: Floats


Curves = dict[str, dict[str, Curve]]


def mean_curves(comparison: Comparison, records: dict[str, Record], name: str) -> Curves:
    """By condition and label, for those that have the score."""
    finished = comparison.runs[comparison.runs["status"] == "ok"]
    found: Curves = {}
    for (condition, label), ids in finished.groupby(["condition", "label"], observed=True)[
        "run_id"
    ]:
        curves = [records[each].curves[name] for each in ids]
        if len(values := np.array([each for each in curves if each[0] is not None], float)):
            spread = values.std(0, ddof=1 if len(values) > 1 else 0)
            found.setdefault(str(condition), {})[str(label)] = Curve(values.mean(0), spread)
    return found
