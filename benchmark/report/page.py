"""index.html: one page with everything in it, drawn here so that it reads without a script."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..results.record import Record
from ..results.rows import as_words
from . import charts
from .cell_statistics import count_text, interval_text, p_text
from .curves import Curves
from .measures import AUROC, PRECISION, SECONDS, Measure
from .ranking import Ranking
from .repeat_commands import repeating_commands
from .scoreboard import Scoreboard
from .sensitivity import Sensitivity
from .statistics import LEVEL
from .styles import Style
from .templating import render


@dataclass(frozen=True)
class Section:
    """One comparison's share of the page."""

    board: Scoreboard
    accuracy: Curves
    memorised: Curves
    logged: dict[str, Curves]


def page(
    sections: list[Section],
    rules: list[Measure],
    rankings: list[Ranking],
    tuning: list[Sensitivity],
    records: dict[str, Record],
    styles: dict[str, Style],
) -> str:
    comparisons = [each.board.comparison for each in sections]
    tuned = [each.comparison for each in tuning]
    return render(
        "report.html",
        rules=rules,
        datasets=list(dict.fromkeys(each.runs["dataset"].iloc[0] for each in comparisons + tuned)),
        conditions=list(dict.fromkeys(c for each in comparisons + tuned for c in each.conditions)),
        sections=[_section(each, rules, records) for each in sections],
        rankings=rankings,
        dataset_of={each.slug: each.runs["dataset"].iloc[0] for each in comparisons + tuned},
        tuning=tuning,
        colours={label: style.colour for label, style in styles.items()},
        runs=sum(len(each.runs) for each in comparisons),
        charts=charts,
    )


def _section(section: Section, rules: list[Measure], records: dict[str, Record]) -> dict[str, Any]:
    board, comparison = section.board, section.board.comparison
    runs = comparison.runs
    stored = [records[each] for each in runs["run_id"]]
    means: dict[str, dict[Any, float]] = {
        each.name: board.cells(each)["mean"].dropna().to_dict()
        for each in (*rules, AUROC, PRECISION, SECONDS)
    }
    settings = []
    for condition, some in runs.groupby("condition", observed=True):
        values = {
            name: {label: mean for (label, where), mean in cells.items() if where == condition}
            for name, cells in means.items()
        }
        settings.append(
            {
                "name": condition,
                "means": values,
                "accuracy": section.accuracy.get(str(condition), {}),
                "memorised": section.memorised.get(str(condition), {}),
                "logged": {
                    name: curves[str(condition)]
                    for name, curves in section.logged.items()
                    if condition in curves
                },
                "matrix": _matrix(
                    [records[each] for each in some.drop_duplicates("seed")["run_id"]]
                ),
            }
        )
    return {
        "comparison": comparison,
        "board": board,
        "dataset": runs["dataset"].iloc[0],
        "leaderboards": {rule: list(_leaderboard(board, rule)) for rule in rules},
        "settings": settings,
        "protocol": _protocol(stored),
        "method_settings": runs.groupby("label", observed=True)["settings"].unique().to_dict(),
        "commands": repeating_commands(stored),
    }


def _leaderboard(board: Scoreboard, rule: Measure) -> Iterator[dict[str, Any]]:
    cells: dict[Any, Any] = {each.Index: each for each in board.cells(rule).itertuples()}
    seconds = board.overall(SECONDS)
    rows: list[dict[str, Any]] = []
    for label in board.comparison.labels if board.has(rule) else ():
        found = [cells.get((label, each)) for each in board.comparison.conditions]
        # A mean over fewer settings than the others' would not be comparable.
        mean = float(np.mean([math.nan if each is None else each.mean for each in found]))
        shown = [each and _cell(each) for each in found]
        rows.append({"label": label, "mean": mean, "seconds": seconds[label], "cells": shown})
    yield from sorted(rows, key=lambda each: -np.nan_to_num(each["mean"], nan=-1))


def _cell(cell: Any) -> dict[str, Any]:
    shown = {
        "mean": cell.mean,
        "leader": cell.leader,
        "failed": cell.failed,
        "count": count_text(cell.n, cell.failed),
        "interval": interval_text(cell.mean, cell.margin),
    }
    if math.isnan(cell.difference):
        return shown
    interval = interval_text(cell.difference, cell.difference_margin, "+")
    return shown | {
        "difference": f"{cell.difference:+.1f}{'*' * (cell.p <= LEVEL)}",
        "test": f"{cell.difference:+.1f} {interval}, {p_text(cell.p)}",
    }


def _matrix(records: list[Record]) -> dict[str, Any] | None:
    facts = [each.data for each in records if "noise_counts" in each.data]
    if not facts:
        return None
    counts = np.sum([each["noise_counts"] for each in facts], axis=0)
    return {
        "shares": counts / np.maximum(counts.sum(1, keepdims=True), 1),
        "wrong": 1 - np.trace(counts) / counts.sum(),
        "names": facts[0]["class_names"] or [str(each) for each in range(len(counts))],
    }


def _protocol(records: list[Record]) -> dict[str, str]:
    spec, facts = records[0].spec, next((each.data for each in records if each.data), {})
    sizes = {"n_train": "training", "n_val": "noisy validation", "n_test": "test"}
    environments = {
        ", ".join(
            f"{name} {each.environment.get(name)}" for name in ("hardware", "torch", "dat_bench")
        )
        + f", {each.spec.precision}"
        for each in records
        if each.environment
    }
    return {
        "Samples": ", ".join(f"{facts[k]:,} {what}" for k, what in sizes.items() if k in facts),
        "Recipe": as_words(spec.recipe | (spec.tuning.recipe if spec.tuning else {})),
        "Seeds": ", ".join(map(str, sorted({each.spec.seed for each in records}))),
        "Ran on": "; ".join(sorted(environments)),
    }
