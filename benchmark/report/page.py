"""index.html: one page with all its numbers and its chart library in it."""

import json
from functools import cache
from typing import Any

import numpy as np
from scipy import stats

from ..config.papers import FAMILIES
from ..results.record import Record
from ..results.rows import as_words
from .cell_statistics import TESTS
from .comparisons import MARKS
from .curves import Curves
from .drawings import LEARNED, Section
from .markup import latex_character
from .measures import AUROC, BALANCED, PRECISION, SECONDS, Measure
from .ranking import once_each
from .repeat_commands import repeating_commands
from .scoreboard import BOLD, CEILING, FAILED, UNDERLINED, Scoreboard
from .selection import Selection
from .sensitivity import Sensitivity
from .spanning import short_titles
from .statistics import LEVEL, range_quantile
from .styles import COLOURS, DASHES
from .templating import render

# A curve has at most this many points, and fewer where all together would pass the second number.
_MOST_POINTS, _ALL_POINTS = 60, 300_000
_OTHERS = (BALANCED, AUROC, PRECISION, SECONDS)


@cache
def _vega() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. They are under the BSD licence."""
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def _numbers(values: Any, digits: int | None = 4) -> list[Any]:
    """For JSON, which has no NaN."""
    rounded = np.asarray(values, float)
    rounded = rounded if digits is None else rounded.round(digits)
    return np.where(np.isfinite(rounded), rounded, None).tolist()  # type: ignore[call-overload]


def page(
    sections: list[Section],
    rules: list[Measure],
    tuning: list[Sensitivity],
    records: dict[str, Record],
    selection: Selection,
    priority: list[str],
) -> str:
    """On the page, a method is known by its place in `labels`."""
    boards = [each.board for each in sections]
    comparisons = [each.comparison for each in boards] + [each.comparison for each in tuning]
    present = {label for each in comparisons for label in each.labels}
    places = {label: at for at, label in enumerate(e for e in selection.labels if e in present)}
    curves = [c for e in sections for c in (e.accuracy, e.memorised, *e.logged.values())]
    lines = sum(len(found) for each in curves for found in each.values())
    points = int(np.clip(_ALL_POINTS / max(lines, 1), 10, _MOST_POINTS))
    together, options = once_each(boards) if boards else [], selection.options
    counts = range(2, len(places) + 1)
    data = {
        "labels": [*places],
        "methods": [selection.methods[each] for each in places],
        "names": [selection.names[each] for each in places],
        "families": [selection.families.get(each) for each in places],
        "familyOrder": [each.title for each in FAMILIES],
        "highlighted": [places[each] for each in places if each in selection.highlighted],
        "isOrdered": bool(options.methods),
        "choseNoise": bool(options.noise),
        "priority": [places[each] for each in priority if each in places],
        "flags": _flags(selection),
        "rules": [each.name for each in rules],
        "headings": {e.name: e.heading for e in (*rules, *_OTHERS)},
        "notes": {"bold": BOLD, "underlined": UNDERLINED, "failed": FAILED, "learned": LEARNED},
        "ceilingName": CEILING,
        "marks": dict(MARKS.values()),
        "colours": COLOURS,
        "dashes": DASHES,
        # By the number of methods, from 2: the limits of Nemenyi's and of Friedman's test.
        "ranges": [round(range_quantile(each), 4) for each in counts],
        "friedman": _numbers(stats.chi2.isf(LEVEL, np.array(counts) - 1)),
        "comparisons": [
            _comparison(each, rules, records, places, points)
            | {"short": title, "counts": each.board in together}
            for each, title in zip(sections, short_titles(boards), strict=True)
        ],
        "tuning": [_tuning(each, places) for each in tuning],
    }
    characters = {*json.dumps(data, ensure_ascii=False), *"±–▸\\"}
    data["latex"] = {e: latex_character(e) for e in sorted(characters) if latex_character(e) != e}
    datasets = dict.fromkeys(each.runs["dataset"].iloc[0] for each in comparisons)
    return render("report.html", data=data, datasets=datasets, vega=_vega())


def _flags(selection: Selection) -> list[str]:
    """Those of `report` that the page's controls do not set."""
    options = selection.options
    flags = [word for k, v in options.rename.items() for word in ("--rename", f"{k}={v}")]
    flags += ["--highlight", ",".join(options.highlight)] * bool(options.highlight)
    flags += ["--baseline", options.baseline or ""] * bool(options.baseline)
    return flags + ["--by-family"] * options.by_family


def _comparison(
    section: Section,
    rules: list[Measure],
    records: dict[str, Record],
    places: dict[str, int],
    points: int,
) -> dict[str, Any]:
    board, comparison = section.board, section.board.comparison
    runs = comparison.runs
    named = {"accuracy": section.accuracy, "memorised": section.memorised}
    by_seed = runs[runs["status"] == "ok"].drop_duplicates(["condition", "seed"])
    settings = runs.groupby("label", observed=True)["settings"].unique()
    parts = filter(None, (board.whole.comparison, comparison.ceiling))
    whole = [records[each] for part in parts for each in part.runs["run_id"]]
    return {
        "title": comparison.title,
        "dataset": runs["dataset"].iloc[0],
        "scored": comparison.scored,
        "baseline": places.get(board.baseline),
        "baselineName": comparison.name(board.baseline),
        "conditions": comparison.conditions,
        "ceiling": {each.name: board.ceiling_text(each) for each in rules},
        "notes": [each for each in comparison.notes if each not in comparison.legend()],
        "remarks": {places[label]: each for label, each in comparison.remarks.items()},
        "cells": {
            e.name: _cells(board, e, places)
            for e in (*rules, *_OTHERS)
            if e.compared or board.has(e)
        },
        "curves": {name: _curves(each, places, points, 1) for name, each in named.items()},
        "logged": [
            [name, _curves(each, places, points, 4)] for name, each in section.logged.items()
        ],
        "sweeps": [
            {
                "axis": each.axis,
                "values": [[places[label], value] for label, value in each.values.items()],
                "scale": "log" if each.is_logarithmic else "linear" if each.is_numeric else "point",
            }
            for each in section.sweeps
        ],
        "matrices": {
            str(condition): _matrix([records[each] for each in some])
            for condition, some in by_seed.groupby("condition", observed=True)["run_id"]
        },
        "protocol": _protocol([records[each] for each in runs["run_id"]]),
        "settings": {places[str(label)]: "; ".join(each) for label, each in settings.items()},
        "commands": repeating_commands(whole),
    }


def _cells(board: Scoreboard, measure: Measure, places: dict[str, int]) -> dict[str, Any]:
    """By noise setting and method, the numbers that `cellOf` in the page's script names."""
    cells, found = board.cells(measure), {e: {} for e in board.comparison.conditions}  # type: ignore[var-annotated]
    names = ["mean", "sd", "n", "failed"] + [
        "margin",
        "standing",
        *TESTS,
        "tested",
    ] * measure.compared
    beaters = cells["beaten_by"] if measure.compared else [None] * len(cells)
    # Every digit, or the page could round a mean otherwise than the tables do.
    rows = zip(_numbers(cells[names[:2]], None), _numbers(cells[names[2:]], 6), strict=True)
    for (label, condition), (exact, rest), by in zip(cells.index, rows, beaters, strict=True):
        beaten = [[places[e] for e in by if e in places]] if isinstance(by, tuple) else []
        found[condition][places[label]] = exact + rest + beaten
    return found


def _curves(curves: Curves, places: dict[str, int], points: int, digits: int) -> dict[str, Any]:
    found = {}
    for condition, lines in curves.items():
        epochs = min(len(each.mean) for each in lines.values())
        at = np.unique(np.linspace(0, epochs - 1, points).round().astype(int))
        means = {places[label]: _numbers(each.mean[at], digits) for label, each in lines.items()}
        found[condition] = {"epochs": (at + 1).tolist(), "means": means}
    return found


def _matrix(records: list[Record]) -> dict[str, Any] | None:
    facts = [each.data for each in records if "noise_counts" in each.data]
    if not facts:
        return None
    counts = np.sum([each["noise_counts"] for each in facts], axis=0)
    shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
    true, given = np.nonzero(shares >= (0.5 if len(counts) <= 20 else 2))
    return {
        "cells": [true.tolist(), given.tolist(), _numbers(shares[true, given], 1)],
        "wrong": 100 - 100 * float(np.trace(counts) / counts.sum()),
        "names": facts[0]["class_names"] or [str(each) for each in range(len(counts))],
    }


def _tuning(found: Sensitivity, places: dict[str, int]) -> dict[str, Any]:
    table = found.table(peek=True)
    rows = [
        {
            "condition": each.condition,
            "method": places[each.label],
            "cells": row[2:],
            "scores": each.choice.scores,
            "choice": each.choice.trial,
        }
        for each, row in zip(found.outcomes, table.rows, strict=True)
    ]
    about = {
        "title": table.title,
        "heading": table.heading,
        "header": table.header,
        "notes": table.notes,
    }
    return about | {"dataset": found.comparison.runs["dataset"].iloc[0], "rows": rows}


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
