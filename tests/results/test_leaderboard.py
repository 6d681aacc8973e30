"""The committed results: they are fair and current, the docs show them, and a method can join."""

import importlib

import pandas as pd
import pytest
from helpers import ROOT

import dat_bench
from dat_bench.config.presets import RECIPES
from dat_bench.methods import METHODS
from dat_bench.planning.candidates import FOR_VECTORS
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.measures import LAST
from dat_bench.report.scoreboard import Scoreboard
from dat_bench.results.folder import ResultsFolder

LEADERBOARD = ROOT / "results/leaderboard"
CONFIGS = ROOT / "experiments/leaderboard"
CROWD_METHODS = {"soft-labels", "crowd-layer", "crowd-em"}


@pytest.fixture(scope="module")
def runs():
    return dat_bench.load_runs(LEADERBOARD)


def test_the_records_equal_their_table(runs):
    columns = ["run_id", "status", "acc_last", "acc_val", "seconds"]
    pd.testing.assert_frame_equal(runs[columns], pd.read_csv(LEADERBOARD / "runs.csv")[columns])
    assert set(runs["status"]) == {"ok"}


def test_in_each_setting_every_method_has_the_same_seeds_and_trials(runs):
    for _, setting in runs[runs["noise"] != "true-labels"].groupby(["dataset", "noise", "rate"]):
        budgets = setting.groupby("method").agg({"pairing": frozenset, "trials": frozenset})
        assert len(budgets.drop_duplicates()) == 1
        assert len(budgets["pairing"].iloc[0]) >= 3
        assert len({*budgets.index} - CROWD_METHODS) == 38
        assert {*budgets.index} <= METHODS.keys()


def test_the_digits_runs_have_the_present_defaults():
    folder = ResultsFolder(LEADERBOARD)
    specs = [folder.get(each).spec for each in folder.ids() if each.startswith("digits_")]
    assert specs
    for spec in specs:
        assert spec.recipe == RECIPES["digits"].recipe.stored()
        assert spec.settings == METHODS[spec.method]().settings


def test_the_committed_results_stay_small():
    files = [*ROOT.glob("results/*/runs.zip"), LEADERBOARD / "runs.csv"]
    files += [ROOT / "reports/leaderboard" / each for each in ("index.html", "tables.md")]
    assert sum(each.stat().st_size for each in files) < 15e6


@pytest.fixture(scope="module")
def findings():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(CONFIGS)
        return importlib.import_module("findings")


@pytest.fixture(scope="module")
def results(findings):
    return findings.committed_results()


def test_the_tables_in_the_docs_are_those_of_the_records(findings, results):
    for page in findings.PAGES:
        text = page.read_text(encoding="utf-8")
        assert "<!-- table: " in text
        assert findings.with_tables(text, results) == text


def test_train_tries_the_methods_that_rank_best_by_noisy_validation(results):
    # `train` fits a regression anyway, and must work with no extra installed.
    ranked = results.validation_ranks.index.drop(["ce", "logistic-regression"])
    best = [each for each in ranked if not METHODS[each].requires][:3]
    assert ("ce", *best) == FOR_VECTORS


@pytest.mark.usefixtures("no_workers", "own_registry")
def test_a_new_method_is_compared_without_running_the_others(cli, runs):
    plugin = ROOT / "docs/examples/my_method.py"
    flags = f"--config '{CONFIGS}/digits.toml' --plugin '{plugin}' --methods bootstrap"
    cli(f"run {flags} --out mine --noise sym:0.5 --seeds 2 --precision fp32")
    # As if it had run on other hardware, since a CPU that emulates bfloat16 is too slow.
    mine = dat_bench.load_runs("mine").assign(precision="bf16")
    both = pd.concat([runs.query("dataset == 'digits'"), mine])
    [shared] = comparisons_of(both.reset_index(drop=True))
    assert Scoreboard(shared).cells(LAST).loc[("bootstrap", "sym 0.5"), "pairs"] == 2
    assert "The runs differ in precision: bf16, fp32." in shared.notes
