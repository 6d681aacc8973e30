"""Whole commands, with real worker processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import group_is_gone, saved_backbone, started, wait_until

import dat_bench
from dat_bench.results.folder import ResultsFolder

TINY = "--epochs 3 --subset 300 --seeds 2 --noise sym:0.4"
SCORES = ["acc_last", "acc_val", "acc_oracle", "actual_rate"]

FAULTY = """
import os, signal
from dat_bench.methods import METHODS, register

@register("raises")
class Raises(METHODS["ce"]):
    def loss(self, logits, labels):
        raise KeyError("no such thing")

@register("explodes")
class Explodes(METHODS["ce"]):
    def loss(self, logits, labels):
        return logits.sum(1) * float("nan")

@register("dies")
class Dies(METHODS["ce"]):
    def setup(self):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

@register("fine")
class Fine(METHODS["ce"]):
    pass
"""


def stamps():
    return {path.name: path.stat().st_mtime_ns for path in Path("results/runs").glob("*.json")}


def test_run_resume_and_report(cli):
    result = cli(f"run --methods dat,co-teaching {TINY}")
    assert result.exit_code == 0
    assert "[4/4]" in result.stderr
    assert "\x1b" not in result.output
    assert "coteaching†" in result.stdout.split('rule "last"')[1]
    runs = pd.read_csv("results/runs.csv")
    assert runs["status"].tolist() == ["ok"] * 4
    assert runs.groupby("seed")["actual_rate"].nunique().tolist() == [1, 1]
    assert runs["torch"].notna().all()
    assert len(pd.read_csv("results/curves.csv")) == 4 * 3

    before = stamps()
    Path("results/runs.csv").unlink()
    assert "4 already done, 0 to run" in cli(f"run --methods dat,coteaching {TINY}").output
    assert stamps() == before
    pd.testing.assert_frame_equal(pd.read_csv("results/runs.csv"), runs)

    # Alone, on one worker, through the Python API: the same numbers.
    alone = dat_bench.run(
        methods="dat", epochs=3, subset=300, noise="sym:0.4", seeds=1, first_seed=1, jobs=1, out="b"
    )
    twin = runs[runs["run_id"] == alone["run_id"][0]]
    assert alone[SCORES].to_numpy().tolist() == twin[SCORES].to_numpy().tolist()

    cli("report results b")
    assert {*pd.read_csv("reports/tables.csv")["n"]} == {2}  # The shared run counts once.
    # Four of any report, and one for each curve that the two methods log.
    assert len(list(Path("reports").glob("*.png"))) == len(list(Path("reports").glob("*.pdf"))) == 6


@pytest.mark.usefixtures("no_workers", "short_divergence_search")
def test_diagnostics_join_stored_runs_without_changing_them(cli):
    command = f"run --methods ce {TINY} --val-fraction 0"
    cli(command)
    plain = pd.read_csv("results/runs.csv")
    assert plain["acc_val"].isna().all()
    assert cli(f"{command} --divergence --features").exit_code == 0
    measured = pd.read_csv("results/runs.csv")
    pd.testing.assert_frame_equal(measured[SCORES], plain[SCORES])
    assert (measured["divergence"] <= measured["divergence_hh"]).all()
    assert "0 to run" in cli(f"{command} --divergence").output
    cli("report")
    assert "vacuous" in Path("reports/tables.md").read_text(encoding="utf-8")
    assert len(list(Path("reports").glob("*-features.*"))) == 2


def test_failures_are_recorded_and_the_other_runs_go_on(cli):
    Path("faulty.py").write_text(FAULTY)
    Path("main.py").write_text("import faulty\nfrom dat_bench.cli import main\nmain()\n")
    flags = f"run --methods dies,raises,explodes,fine {TINY} --seeds 1 --jobs 1".split()
    done = subprocess.run([sys.executable, "main.py", *flags], capture_output=True, text=True)
    assert done.returncode == 1
    assert "3 of 4 runs failed" in done.stderr
    runs = pd.read_csv("results/runs.csv", index_col="method")
    assert runs.loc["fine", "status"] == "ok"
    assert runs["acc_last"].count() == 1
    for method, reason in [("raises", "no such thing"), ("explodes", "diverged"), ("dies", "died")]:
        assert reason in runs.loc[method, "reason"]
    assert "3 of 4 runs failed" in cli("report").output


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("stop", ["ctrl-c", "kill-9"])
@pytest.mark.usefixtures("no_workers")
def test_a_stopped_sweep_leaves_no_worker_and_resumes(cli, stop, tmp_path):
    command = "run --methods ce --noise sym:0.4 --seeds 8 --epochs 15"
    process = started(f"{command} --jobs 1", tmp_path)
    wait_until(stamps)
    if stop == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    _, errors = process.communicate()
    wait_until(lambda: group_is_gone(process.pid))
    assert not list(tmp_path.glob("dat-bench-*"))
    if stop == "ctrl-c":
        assert process.returncode == 130
        assert "Traceback" not in errors

    kept = stamps()
    assert f"{len(kept)} already done, {8 - len(kept)} to run" in cli(command).output
    assert kept.items() < stamps().items()
    assert [each.status for each in ResultsFolder("results")] == ["ok"] * 8


def test_an_estimate_trains_and_stores_nothing(cli):
    assert "Estimated time: 0:" in cli(f"run --methods ce,dat {TINY} --estimate").output
    assert not Path("results").exists()


def test_speed_reports_each_figure(cli):
    assert (
        "share of matrix rate"
        in cli("speed --backbones mlp --methods dat --seconds 0 --out s.csv").output
    )
    [row] = pd.read_csv("s.csv").to_dict("records")
    assert row["ratio"] == pytest.approx(
        row["images_per_second"] / row["baseline_images_per_second"]
    )
    assert row["matrix_share"] > 0


@pytest.mark.usefixtures("no_workers")
def test_speed_times_the_features_of_images_and_of_text(cli, tiny_encoder, tmp_path):
    models = [saved_backbone(tmp_path, "test_resnet", 32), f"hf:{tiny_encoder}"]
    output = cli(f"speed --backbones {','.join(models)} --seconds 0 --out s.csv").output
    rows = pd.read_csv("s.csv")
    assert output.count("x the baseline's") == 2
    assert rows[["backbone", "method"]].to_numpy().tolist() == [[e, "features"] for e in models]
    assert (rows["ratio"] > 0).all()


@pytest.mark.usefixtures("no_workers")
def test_an_estimate_counts_the_regressions_fit_once(cli, monkeypatch):
    monkeypatch.setattr("dat_bench.execution.estimate.seconds_per_batch", lambda *_, **__: 400)
    flags = "--noise clean --seeds 1 --epochs 3 --estimate"
    # An epoch of digits has nine batches.
    assert "Estimated time: 1:00:" in cli(f"run --methods logistic-regression {flags}").output
    assert "Estimated time: 3:00:" in cli(f"run --methods ce {flags}").output
