"""What the tables say, apart from how each format writes them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dat_bench.report.comparisons import Comparison
from dat_bench.store.rows import THEOREM_TERMS

MISSING = "–"


@dataclass(frozen=True)
class Measure:
    name: str
    column: str
    heading: str


LAST = Measure("last", "acc_last", 'Test accuracy (%), rule "last": mean of the last 5% of epochs')
VALIDATION = Measure(
    "validation",
    "acc_val",
    'Test accuracy (%), rule "validation": at the epoch best on noisy validation labels',
)
ORACLE = Measure(
    "oracle",
    "acc_oracle",
    'Test accuracy (%), rule "oracle": the best test epoch. It peeks at the test set',
)
NOISY_VAL = Measure(
    "noisy-val",
    "noisy_val",
    "Agreement with noisy validation labels (%), mean of the last quarter of epochs",
)
SECONDS = Measure("seconds", "seconds", "Training time (seconds a run, scoring included)")


@dataclass(frozen=True)
class Table:
    title: str
    heading: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    # The leading columns that name a row.
    stubs: int = 1


def cell_statistics(comparison: Comparison, column: str) -> pd.DataFrame:
    """mean, sd, n and failed over seeds, for each label and condition that was run."""
    runs = comparison.runs
    failed = runs["status"] == "failed"
    cells = runs.assign(value=runs[column].mask(failed), failed=failed)
    return cells.groupby(["label", "condition"], observed=True).agg(
        mean=("value", "mean"), sd=("value", "std"), n=("value", "count"), failed=("failed", "sum")
    )


def cell_texts(comparison: Comparison, column: str, digits: int = 1) -> dict[Any, str]:
    def text(mean: float, sd: float, n: int, failed: int) -> str:
        if not n:
            return f"{failed} failed" if failed else MISSING
        spread = "" if math.isnan(sd) else f" ± {sd:.{digits}f}"
        return f"{mean:.{digits}f}{spread} ({n}{f', {failed} failed' if failed else ''})"

    statistics = cell_statistics(comparison, column)
    return {key: text(*values) for key, *values in statistics.itertuples(name=None)}


def _notes(comparison: Comparison) -> list[str]:
    runs = comparison.runs
    notes = ["Mean ± sd (n) over seeds.", *comparison.legend()]
    if failed := int((runs["status"] == "failed").sum()):
        notes.append(f"{failed} of {len(runs)} runs failed; runs.csv gives the reasons.")
    if (runs["noise"] == "open").any():
        notes.append("Under open-set noise, only the classes that remain are tested.")
    finished = runs[runs["status"] == "ok"]
    seeds = finished.groupby(["condition", "label"], observed=True)["seed"].agg(frozenset)
    if (seeds.groupby("condition", observed=True).nunique() > 1).any():
        notes.append("Some cells of one column rest on different seeds, so are not fully paired.")
    kinds = finished.assign(
        device=finished["device"].astype(str).str.replace(r":\d+", "", regex=True)
    )
    for column in ("precision", "device", "torch"):
        if len(values := sorted(kinds[column].unique())) > 1:
            notes.append(f"The runs differ in {column}: {', '.join(values)}.")
    return notes


def tables_of(comparison: Comparison, measures: list[Measure]) -> Iterator[Table]:
    notes = _notes(comparison)
    for measure in measures:
        if measure in (VALIDATION, NOISY_VAL) and not comparison.runs["val_fraction"].any():
            yield Table(comparison.title, measure.heading, [], [], ["No validation split."])
            continue
        cells = cell_texts(comparison, measure.column)
        rows = [
            [label, *(cells.get((label, each), MISSING) for each in comparison.conditions)]
            for label in comparison.labels
        ]
        header = ["method", *comparison.conditions]
        yield Table(comparison.title, measure.heading, header, rows, notes)
    if comparison.runs["divergence"].notna().any():
        yield _theorem_table(comparison)


def _theorem_table(comparison: Comparison) -> Table:
    runs = comparison.runs.dropna(subset="divergence")
    floor = runs["risk_noisy"] + runs["divergence"] / 2 + runs["vc_term"]
    measured = Comparison("", "", runs.assign(bound_floor=floor))
    digits = {"acc_last": 1, "acc_val": 1} | dict.fromkeys([*THEOREM_TERMS, "bound_floor"], 2)
    cells = {column: cell_texts(measured, column, places) for column, places in digits.items()}
    floors = cell_statistics(measured, "bound_floor")["mean"].to_dict()
    rows = [
        [
            condition,
            label,
            *(column[label, condition] for column in cells.values()),
            "yes" if floors[label, condition] >= 1 else "cannot tell",
        ]
        for condition in comparison.conditions
        for label in comparison.labels
        if (label, condition) in floors
    ]
    notes = [
        "Mean ± sd (n) over seeds.",
        *measured.legend(),
        "divergence and divergence_hh (0 to 2) compare the features of training and test samples.",
        "bound_floor is risk_noisy + divergence / 2 + vc_term. Theorem 1's bound on risk_clean "
        "is larger: it adds both risks of the best possible head, which cannot be measured, and "
        "vc_term takes the least VC dimension that the head can have. From 1 up it is vacuous.",
        "The theorem is for two classes and features fixed in advance. Here it is a diagnostic, "
        "not a guarantee.",
    ]
    header = ["noise", "method", *cells, "vacuous"]
    heading = "Feature divergence, and the measurable terms of DAT's Theorem 1"
    return Table(comparison.title, heading, header, rows, notes, stubs=2)


def summary_rows(comparison: Comparison, measures: list[Measure]) -> Iterator[dict[str, Any]]:
    """The tables' numbers, unrounded, one row a cell."""
    about = comparison.runs.groupby(["label", "condition"], observed=True)[
        ["dataset", "recipe", "comparison", "method", "privileges", "noise", "rate"]
    ].first()
    columns = {measure.name: measure.column for measure in measures}
    if comparison.runs["divergence"].notna().any():
        columns |= {term: term for term in THEOREM_TERMS}
    for name, column in columns.items():
        cells = about.assign(measure=name).join(cell_statistics(comparison, column).round(4))
        cells = cells.reset_index().drop(columns="condition").astype(object)
        for row in cells.to_dict("records"):
            yield {str(key): None if pd.isna(value) else value for key, value in row.items()}
