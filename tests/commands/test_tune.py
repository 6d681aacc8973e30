from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dat_bench
from dat_bench.config.experiment import read_experiment
from dat_bench.config.presets import RECIPES
from dat_bench.config.recipe import Recipe
from dat_bench.conformance.toys import blobs
from dat_bench.methods import METHODS
from dat_bench.methods.settings import declared_settings
from dat_bench.planning.plan import make_plan
from dat_bench.planning.search_space import SearchSpace

RECIPE = Recipe(backbone="mlp", epochs=1)


def points(method, recipe, given, count, usual="adam"):
    return SearchSpace(method, recipe, given, usual).points(count)


@pytest.mark.parametrize("name", sorted(METHODS))
def test_every_method_gets_the_same_budget_within_its_ranges(name):
    method = METHODS[name](**{"beta": 5} if name.startswith("dat") else {})
    found = points(method, RECIPE, [], 12)
    assert found[0] == (method.settings, {"lr": 1e-3, "weight_decay": 0, "optimizer": "adam"})
    assert found[:5] == points(method, RECIPE, [], 5)
    assert [each for _, each in found] == [e for _, e in points(METHODS["ce"](), RECIPE, [], 12)]
    for key, declared in declared_settings(METHODS[name]).items():
        values = {settings[key] for settings, _ in found[1:]}
        if declared.search:
            assert declared.search[0] <= min(values) < max(values) <= declared.search[1]
        else:
            assert values == {method.settings[key]}


def test_what_the_user_sets_is_not_searched():
    found = points(METHODS["dat"](beta=2), RECIPE, ["beta", "recipe.lr"], 6)
    assert {(settings["beta"], fields["lr"]) for settings, fields in found} == {(2, 1e-3)}


def test_the_automatic_beta_stays_automatic_in_every_trial():
    assert {each["beta"] for each, _ in points(METHODS["dat"](), RECIPE, [], 8)} == {"auto"}


@pytest.mark.parametrize(("usual", "rate"), [("adam", 1e-3), ("sgd", 1e-2)])
def test_each_optimiser_is_tried_at_rates_that_fit_it(usual, rate):
    recipe = RECIPE.model_copy(update={"optimizer": usual, "lr": rate})
    tried = pd.DataFrame(each for _, each in points(METHODS["ce"](), recipe, [], 64, usual))
    rates = tried.groupby("optimizer")["lr"].agg(["min", "max", "size"])
    assert rates["size"].tolist() == [32, 32]
    assert rates["min"].tolist() == pytest.approx([1e-4, 1e-3], rel=0.3)
    assert rates["max"].tolist() == pytest.approx([1e-2, 1e-1], rel=0.3)


def test_a_given_optimiser_gets_its_own_rates_and_a_given_rate_keeps_its_optimiser():
    recipe = RECIPE.model_copy(update={"lr": 1e-2})
    _, *tried = points(METHODS["ce"](), recipe, ["recipe.optimizer"], 20, usual="sgd")
    assert all(each["optimizer"] == "adam" and each["lr"] <= 1e-2 for _, each in tried)
    tried = points(METHODS["ce"](), RECIPE, ["recipe.lr"], 8)
    assert {each["optimizer"] for _, each in tried} == {"adam"}


def test_no_trial_is_spent_on_the_defaults_twice():
    recipe = RECIPE.model_copy(update={"weight_decay": 1e-3})
    first, *others = points(METHODS["ce"](), recipe, ["recipe.optimizer"], 6)
    assert first not in others


def test_a_value_that_is_set_to_its_default_is_not_searched(tmp_path):
    def trials(**given):
        experiment = read_experiment(methods="gce", noise="clean", seeds=1, out=tmp_path, **given)
        return make_plan(replace(experiment, tuning=True)).jobs

    usual = RECIPES["digits"].recipe
    free, pinned = trials(), trials(set={"gce.q": 0.9, "recipe.lr": usual.lr})
    assert len({job.spec.settings["q"] for job in free}) > 5
    assert {(job.spec.settings["q"], job.spec.recipe.lr) for job in pinned} == {(0.9, usual.lr)}
    assert free[0].spec.tuning.study != pinned[0].spec.tuning.study
    assert (pinned[0].changed_settings, pinned[0].changed_recipe) == ({"q": 0.9}, {"lr": usual.lr})


@pytest.mark.usefixtures("no_workers")
def test_scrambled_test_labels_change_no_choice(tmp_path):
    data = blobs(count=1500)
    scrambled = np.random.default_rng(0).permutation(data.test_labels)
    grid = {"methods": "ce,gce", "noise": "sym:0.3", "trials": 4, "seeds": 1, "epochs": 1}
    grid |= {"set": "recipe.batch_size=300", "val_fraction": 0.4, "jobs": 1, "quiet": True}
    honest, other = (
        dat_bench.tune(
            datasets=(data.train_inputs, data.train_labels),
            test=(data.test_inputs, labels),
            out=tmp_path / name,
            backbone="mlp",
            **grid,
        ).drop(columns="comparison")
        for name, labels in (("a", data.test_labels), ("b", scrambled))
    )
    assert honest["trial"].all()
    pd.testing.assert_frame_equal(honest, other)
    best = [dat_bench.load_runs(tmp_path / each, trials=True)["acc_last"].max() for each in "ab"]
    assert best[0] > best[1] + 30


@pytest.mark.usefixtures("no_workers")
def test_from_trials_to_tuned_runs_and_their_report(cli):
    flags = "--noise sym:0.4 --epochs 2 --jobs 1 --methods ce,gce"
    result = cli(f"tune {flags} --trials 3 --seeds 1")
    assert "too small to choose" in result.stdout
    assert "Test accuracy" not in result.output
    assert not Path("results/runs.csv").exists()
    assert pd.read_csv("results/trials.csv").groupby("method").size().tolist() == [3, 3]
    assert [each.heading[:6] for each in dat_bench.write_report().tables] == ["Tuning"]
    assert "no trials of dat" in cli(f"run {flags},dat --tuned").output
    assert "served to tune" in cli(f"run {flags} --tuned --first-seed 10000").output

    assert cli(f"run {flags} --tuned --seeds 2").exit_code == 0
    runs, chosen = pd.read_csv("results/runs.csv"), pd.read_csv("results/tuned.csv")
    columns = ["method", "trial", "settings", "optimizer", "lr", "weight_decay"]
    assert runs["seed"].tolist() == [0, 1, 0, 1]
    pd.testing.assert_frame_equal(runs[columns][::2].reset_index(drop=True), chosen[columns])
    assert chosen["trial"].any()

    cli(f"run {flags} --seeds 1")
    tables = dat_bench.write_report().tables
    assert {row[0]: row[1][-3:] for row in tables[0].rows} == {
        "CE": "(1)",
        "CE (tuned, 3 trials)": "(2)",
        "GCE [paper: SGD]": "(1)",
        "GCE (tuned, 3 trials)": "(2)",
    }
    assert tables[-1].header[-2] == "peeking"

    more = cli(f"tune {flags.removesuffix(',gce')} --trials 4 --seeds 1")
    assert "3 already done, 1 to run" in more.output
    assert "the same --trials" in cli(f"run {flags} --tuned").output


def test_muon_stays_while_its_rate_and_decay_are_searched():
    recipe = RECIPES["cifar-quick"].recipe
    points = SearchSpace(METHODS["ce"](), recipe, [], "muon").points(9)
    tried = pd.DataFrame([recipe.model_dump() | fields for _, fields in points])
    assert set(tried["optimizer"]) == {"muon"}
    for field in ("lr", "weight_decay"):
        assert tried[field].nunique() > 5
        assert (tried[field] / getattr(recipe, field)).between(0.1, 10).all()
