"""A comparison's numbers for one measure: a row for each method and noise setting."""

import math
from typing import Any

import numpy as np
import pandas as pd

from . import statistics
from .comparisons import Comparison

MISSING = "–"


def cell_statistics(comparison: Comparison, column: str) -> pd.DataFrame:
    """mean, sd, n, failed and the 95% margin over seeds, for each label and condition run."""
    runs = comparison.runs
    failed = runs["status"] == "failed"
    values = runs.assign(value=runs[column].mask(failed), failed=failed)
    cells = values.groupby(["label", "condition"], observed=True).agg(
        mean=("value", "mean"), sd=("value", "std"), n=("value", "count"), failed=("failed", "sum")
    )
    return cells.assign(margin=statistics.margin(cells["sd"].to_numpy(), cells["n"].to_numpy()))


def compared_cells(comparison: Comparison, column: str, baseline: str) -> pd.DataFrame:
    """`cell_statistics`, with who leads and each method's paired test against the baseline."""
    runs, pieces = comparison.runs, {}
    for condition, some in runs[runs[column].notna()].groupby("condition", observed=True):
        # Runs are paired only if their split and labels are, whatever their seeds say.
        table = some.pivot(index=["seed", "pairing"], columns="label", values=column)
        scores, labels = table.to_numpy(float), list(table.columns)
        found = statistics.differences(
            scores, np.nan_to_num(100 / some["n_test"].astype(float).min())
        )
        tested: dict[str, Any] = {"leader": statistics.leaders(scores, found)}
        if baseline in labels:
            at = labels.index(baseline)
            tested |= {"difference": found.mean[:, at], "difference_margin": found.margin[:, at]}
            tested |= {"pairs": found.n[:, at], "p": statistics.against(found, at)}
        pieces[condition] = pd.DataFrame(tested, labels)
    cells = cell_statistics(comparison, column)
    added = ["leader", "difference", "difference_margin", "pairs", "p"]
    tests = pd.concat(pieces).swaplevel() if pieces else pd.DataFrame()
    tests = (
        tests.reindex(index=list(cells.index), columns=added).astype(float).set_axis(cells.index)
    )
    tests.loc[cells.index.get_level_values("label") == baseline, added[1:]] = np.nan
    return cells.join(tests).assign(leader=tests["leader"] == 1)


def count_text(n: int, failed: int) -> str:
    return f"{n}{f', {failed} failed' if failed else ''}"


def spread_texts(cells: pd.DataFrame, digits: int = 1) -> dict[Any, str]:
    def text(mean: float, sd: float, n: int, failed: int) -> str:
        if not n:
            return f"{failed} failed" if failed else MISSING
        spread = "" if math.isnan(sd) else f" ± {sd:.{digits}f}"
        return f"{mean:.{digits}f}{spread} ({count_text(n, failed)})"

    rows = cells[["mean", "sd", "n", "failed"]].itertuples(name=None)
    return {key: text(*values) for key, *values in rows}


def interval_text(mean: float, margin: float, sign: str = "") -> str:
    return "" if math.isnan(margin) else f"[{mean - margin:{sign}.1f}, {mean + margin:{sign}.1f}]"


def p_text(p: float) -> str:
    return "too few seeds" if math.isnan(p) else "p<0.001" if p < 0.001 else f"p={p:.3f}"
