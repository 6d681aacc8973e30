"""The table of DAT's divergence and the terms of its bound."""

from dataclasses import replace

from ..results.rows import THEOREM_TERMS
from .cell_statistics import cell_statistics, spread_texts
from .comparisons import Comparison
from .table import SPREAD, Table


def theorem_table(comparison: Comparison) -> Table:
    runs = comparison.runs.dropna(subset="divergence")
    floor = runs["risk_noisy"] + runs["divergence"] / 2 + runs["vc_term"]
    measured = replace(comparison, runs=runs.assign(bound_floor=floor))
    digits = {"acc_last": 1, "acc_val": 1} | dict.fromkeys([*THEOREM_TERMS, "bound_floor"], 2)
    cells = {
        column: spread_texts(cell_statistics(measured, column), places)
        for column, places in digits.items()
    }
    floors = cell_statistics(measured, "bound_floor")["mean"].to_dict()
    rows = [
        [
            condition,
            comparison.name(label),
            *(column[label, condition] for column in cells.values()),
            "yes" if floors[label, condition] >= 1 else "cannot tell",
        ]
        for condition in comparison.conditions
        for label in comparison.labels
        if (label, condition) in floors
    ]
    notes = [
        SPREAD,
        *measured.notes,
        "divergence and divergence_hh (0 to 2) compare the features of training and test samples.",
        "bound_floor is risk_noisy + divergence / 2 + vc_term. Theorem 1's bound on risk_clean "
        "is larger: it adds both risks of the best possible head, which cannot be measured, and "
        "vc_term takes the least VC dimension that the head can have. From 1 up it is vacuous.",
        "The theorem is for two classes and features fixed in advance. Here it is a diagnostic, "
        "not a guarantee.",
    ]
    header = ["noise", "method", *cells, "vacuous"]
    heading = "Feature divergence, and the measurable terms of DAT's Theorem 1"
    return Table(comparison.title, heading, header, rows, notes, 2, name=f"{comparison.slug}-bound")
