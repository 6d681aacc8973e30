"""The committed results as one table, with a row for each method in each setting."""

from pathlib import Path

import pandas as pd

from dat_bench import load_runs
from dat_bench.config.papers import paper_of
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.measures import VALIDATION
from dat_bench.report.scoreboard import Scoreboard

ROOT = Path(__file__).parents[2]
# A setting is a data set with one kind of wrong labels. These are the names that tables give them.
REAL = {
    "cifar10 human:worst": "CIFAR worst",
    "cifar10 human:aggregate": "CIFAR aggregate",
    "ag-news-n given": "AG News",
    "sentiment-crowd given": "Sentiment",
    "trec-weak given": "TREC",
    "hausa given": "Hausa",
    "music given": "Music",
}
SYNTHETIC = {
    **{
        f"digits {noise}": f"Digits {noise}"
        for noise in ("clean", "sym 0.2", "sym 0.5", "sym 0.8", "pair 0.45", "inst 0.4")
    },
    "fashion-mnist sym 0.5": "Fashion sym 0.5",
}
SETTINGS = REAL | SYNTHETIC


def cells_of(folder):
    """Accuracies are by the rule "validation", and `lead` is the paired difference from CE.

    `val` is the agreement with the noisy validation labels, and `time` a multiple of CE's. A method
    is `helped` if it was told more than the given labels.
    """
    runs = load_runs(ROOT / folder)
    cells = pd.concat(map(_cells_of_comparison, comparisons_of(runs)), ignore_index=True)
    cells["setting"] = pd.Categorical(cells["setting"].map(SETTINGS), SETTINGS.values())
    cells["setting"] = cells["setting"].cat.remove_unused_categories()
    ce = cells[cells["method"] == "ce"].set_index("setting").loc[cells["setting"]]
    return cells.assign(
        time=cells["seconds"] / ce["seconds"].to_numpy(),
        real=cells["setting"].isin(REAL.values()),
    )


def _cells_of_comparison(comparison):
    tested = Scoreboard(comparison).cells(VALIDATION)
    facts = comparison.runs.groupby(["label", "condition"], observed=True).agg(
        dataset=("dataset", "first"),
        method=("method", "first"),
        changed=("changed_settings", "first"),
        helped=("privileges", lambda each: bool(each.iloc[0])),
        last=("acc_last", "mean"),
        val=("noisy_val", "mean"),
        ap=("detection_ap", "mean"),
        wrong=("actual_rate", "mean"),
        seconds=("seconds", "median"),
    )
    cells = facts.assign(
        accuracy=tested["mean"],
        lead=tested["difference"].fillna(0),
        p=tested["p"],
        seeds=tested["n"],
        ceiling=comparison.ceiling.runs["acc_val"].mean() if comparison.ceiling else None,
    ).reset_index()
    names = [
        paper_of(method).name + label.removeprefix(method)
        for method, label in zip(cells["method"], cells["label"], strict=True)
    ]
    return cells.assign(name=names, setting=cells["dataset"] + " " + cells["condition"].astype(str))
