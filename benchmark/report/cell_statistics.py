"""A comparison's numbers for one measure: a row for each method and noise setting."""

import math
from typing import Any

import numpy as np
import pandas as pd

from . import statistics
from .comparisons import Comparison

MISSING = "–"
TESTS = ("difference", "difference_margin", "pairs", "p")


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
    """`cell_statistics`, with each method's `standing`, who beats it, and its baseline test.

    The standing is the mean over the seeds that all methods ran, in which a failed run counts as 0.
    """
    runs, rows = comparison.runs, {}
    runs = runs.assign(standing=runs[column].mask(runs["status"] == "failed", 0))
    for condition, some in runs[runs["standing"].notna()].groupby("condition", observed=True):
        by_seed = some.pivot(index="seed", columns="label", values="standing")
        shared = by_seed.dropna()
        for label, standing in (shared if len(shared) else by_seed).mean().items():
            rows[label, condition] = {"standing": standing, "beaten_by": ()}
        if (some := some[some["status"] == "ok"]).empty:
            continue
        # Runs are paired only if their split and labels are, whatever their seeds say.
        table = some.pivot(index=["seed", "pairing"], columns="label", values=column)
        labels, step = np.array(table.columns, object), 100 / some["n_test"].astype(float).min()
        found = statistics.differences(table.to_numpy(float), np.nan_to_num(step))
        for label, by, n in zip(labels, statistics.beaten(found), found.n, strict=True):
            rows[label, condition] |= {"beaten_by": (*labels[by],), "tested": (n > 1).sum() > 1}
        for at in np.flatnonzero(labels == baseline).tolist():
            tests = (
                found.mean[:, at],
                found.margin[:, at],
                found.n[:, at],
                statistics.against(found, at),
            )
            for label, *values in zip(labels, *tests, strict=True):
                rows[label, condition] |= (
                    {} if label == baseline else dict(zip(TESTS, values, strict=True))
                )
    cells = cell_statistics(comparison, column)
    names = ["standing", "beaten_by", "tested", *TESTS]
    added = pd.DataFrame([rows.get(each, {}) for each in cells.index], cells.index, names)
    return cells.join(added.astype(dict.fromkeys(["standing", *TESTS], float)))


def with_marks(cells: pd.DataFrame) -> pd.DataFrame:
    """Among these cells, the `best` of each column, and each `leader`, which none of them beats."""
    whole = (cells["failed"] == 0) & (cells["n"] > 0)
    means = cells["mean"].where(whole).round(6).groupby("condition", observed=True)
    best = means.transform("max").eq(cells["mean"].round(6)) & whole
    best &= cells["mean"].groupby("condition", observed=True).transform("count") > 1
    shown = {*cells.index.get_level_values("label")}
    unbeaten = [isinstance(each, tuple) and shown.isdisjoint(each) for each in cells["beaten_by"]]
    return cells.assign(
        best=best, leader=best | (whole & cells["tested"].eq(True) & np.array(unbeaten))
    )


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
