"""The committed results as tables, with a row for each method in each setting."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dat_bench import load_runs
from dat_bench.config.papers import paper_of
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.measures import VALIDATION
from dat_bench.report.scoreboard import Scoreboard
from dat_bench.results.folder import read_folders
from dat_bench.results.frames import runs_frame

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


@dataclass(frozen=True)
class Results:
    leaderboard: pd.DataFrame
    untuned: pd.DataFrame
    validation_ranks: pd.DataFrame


def committed_results():
    records = list(read_folders([ROOT / "results/leaderboard"]))
    runs = runs_frame(each for each in records if not each.is_trial)
    untuned = load_runs(ROOT / "results/untuned")
    return Results(cells_of(runs), cells_of(untuned), validation_ranks(runs_frame(records)))


def validation_ranks(runs):
    """On each real setting, the methods' ranks by noisy validation. It reads no test score.

    Only runs with the defaults count, since `train` does not tune. Methods kept theirs on different
    seeds, so each score is first taken as a lead over the median method on its seed.
    """
    runs = runs.assign(setting=(runs["dataset"] + " " + runs["noise"]).map(REAL))
    runs = runs[runs["setting"].notna() & (runs["trial"] == 0) & (runs["privileges"] == "")]
    medians = runs.groupby(["setting", "seed"])["noisy_val"].transform("median")
    leads = runs.assign(lead=runs["noisy_val"] - medians).pivot_table("lead", "method", "setting")
    ranks = leads.round(6).rank(ascending=False)[[e for e in REAL.values() if e in leads]]
    return ranks.assign(Mean=ranks.mean(axis=1)).sort_values("Mean", kind="stable")


def cells_of(runs):
    """Accuracies are by the rule "validation", and `lead` is the paired difference from CE.

    `val` is the agreement with the noisy validation labels, and `time` a multiple of CE's. A method
    is `helped` if it was told more than the given labels.
    """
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
