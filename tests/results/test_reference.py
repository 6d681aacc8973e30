"""The committed results: they open whole, the README shows them, and a new method can join."""

import pandas as pd
import pytest
from helpers import ROOT

import dat_bench
from dat_bench.config.presets import RECIPES
from dat_bench.methods import METHODS
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.measures import LAST
from dat_bench.report.scoreboard import Scoreboard
from dat_bench.results.folder import ResultsFolder

REFERENCE = ROOT / "results/reference"
DEFAULTS = ROOT / "results/defaults"
HEADLINE = [("clean", 0), ("sym", 0.2), ("sym", 0.5), ("sym", 0.8), ("pair", 0.45)]


@pytest.fixture(scope="module")
def runs():
    return dat_bench.load_runs(REFERENCE)


def test_the_records_equal_their_table(runs):
    columns = ["run_id", "status", "acc_last", "acc_val", "seconds"]
    pd.testing.assert_frame_equal(runs[columns], pd.read_csv(REFERENCE / "runs.csv")[columns])
    assert set(runs["status"]) == {"ok"}


def test_the_readmes_table_comes_from_runs_of_the_present_defaults():
    for spec in (each.spec for each in ResultsFolder(DEFAULTS) if each.spec.dataset == "digits"):
        assert spec.recipe == RECIPES["digits"].recipe.stored()
        assert spec.settings == METHODS[spec.method]().settings
    cells = dat_bench.load_runs(DEFAULTS).query("dataset == 'digits'")
    cells = cells.groupby(["method", "noise", "rate"])[["acc_last", "acc_val"]].mean()
    lines = (ROOT / "README.md").read_text(encoding="utf-8").splitlines()
    rows = {line.split("`")[1]: line for line in lines if line.startswith("| `")}
    assert {"ce", "dat"} < rows.keys()
    for method, line in rows.items():
        scores = ("{:.1f} / {:.1f}".format(*cells.loc[method, *each]) for each in HEADLINE)
        assert line.replace("**", "").endswith(f"| {' | '.join(scores)} |")


@pytest.mark.usefixtures("no_workers", "own_registry")
def test_a_new_method_is_compared_without_running_the_others(cli, tmp_path):
    plugin = ROOT / "docs/examples/my_method.py"
    config = ROOT / "experiments/reference-digits.toml"
    flags = f"--config '{config}' --plugin '{plugin}' --methods bootstrap --trusted 0"
    cli(f"run {flags} --noise sym:0.5 --seeds 2 --precision fp32")
    both = comparisons_of(dat_bench.load_runs(REFERENCE, tmp_path / "results"))
    [shared] = [each for each in both if "bootstrap" in each.labels]
    assert Scoreboard(shared).cells(LAST).loc[("bootstrap", "sym 0.5"), "pairs"] == 2
    assert "The runs differ in precision: bf16, fp32." in shared.notes
