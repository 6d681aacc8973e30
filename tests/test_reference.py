"""The committed leaderboard: it opens whole, the README shows it, and a new method can join it."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import started

import dat_bench
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.measures import LAST
from dat_bench.report.tables import Scoreboard

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "results/reference"
HEADLINE = [("digits", 0.5), ("digits", 0.8), ("fashion-mnist", 0.5), ("cifar10-jpeg", 0)]


@pytest.fixture(scope="module")
def runs():
    return dat_bench.load_runs(REFERENCE)


def headline_row(runs, method):
    ours = runs.query("method == @method and trusted == 0 and noise in ('sym', 'given')")
    cells = [ours[(ours["dataset"] == data) & (ours["rate"] == rate)] for data, rate in HEADLINE]
    scores = [f"{each['acc_last'].mean():.1f} / {each['acc_val'].mean():.1f}" for each in cells]
    return " | ".join([*scores, f"{cells[2]['seconds'].mean():.0f}"])


def test_the_records_equal_their_table(runs):
    columns = ["run_id", "status", "acc_last", "acc_val", "seconds"]
    pd.testing.assert_frame_equal(runs[columns], pd.read_csv(REFERENCE / "runs.csv")[columns])
    assert set(runs["status"]) == {"ok"}


def test_the_readmes_table_comes_from_them(runs):
    lines = (ROOT / "README.md").read_text(encoding="utf-8").splitlines()
    rows = {line.split("`")[1]: line for line in lines if line.startswith("| `")}
    assert {"ce", "dat"} < rows.keys()
    for method, line in rows.items():
        assert line.endswith(f"| {headline_row(runs, method)} |")


def test_a_new_method_is_compared_without_running_the_others(tmp_path):
    plugin = ROOT / "docs/examples/my_method.py"
    config = ROOT / "experiments/reference-digits.toml"
    flags = f"--config '{config}' --plugin '{plugin}' --methods bootstrap --trusted 0"
    started(f"run {flags} --noise sym:0.5 --seeds 2 --precision fp32", tmp_path).communicate()
    both = comparisons_of(dat_bench.load_runs(REFERENCE, tmp_path / "results"))
    [shared] = [each for each in both if "bootstrap" in each.labels]
    assert Scoreboard(shared).cells(LAST).loc[("bootstrap", "sym 0.5"), "pairs"] == 2
    assert "The runs differ in precision: bf16, fp32." in shared.notes
