"""Whatever goes wrong, no finished run is lost, no number is wrong and no process is left."""

import errno
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import group_is_gone, outcomes, started, wait_until
from soak import soak

import dat_bench
from dat_bench.execution.crashes import is_out_of_memory
from dat_bench.results import claims
from dat_bench.results.folder import ResultsFolder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

TINY = "--epochs 3 --subset 300 --noise sym:0.4"
# `gated` waits in its fifth epoch for as long as the file `gate` exists.
PLUGIN = """
import os, signal, time
from pathlib import Path
import torch
from dat_bench.methods import METHODS, register

@register("gated")
class Gated(METHODS["elr"]):
    def steps(self, epoch):
        with open("epochs", "a") as log:
            print(epoch, file=log)
        if epoch == 0 and Path("gate").exists():
            time.sleep(1.1)  # Short runs take no snapshot.
        while epoch == 4 and Path("gate").exists():
            Path("waiting").touch()
            time.sleep(0.02)
        yield from super().steps(epoch)

@register("dies-once")
class DiesOnce(METHODS["ce"]):
    def setup(self):
        if not Path("died").exists():
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

@register("hungry")
class Hungry(METHODS["ce"]):
    def setup(self):
        with open("attempts", "a") as log:
            log.write("x")
        if Path("attempts").stat().st_size == 1:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

@register("poison")
class Poison(METHODS["elr"]):
    def steps(self, epoch):
        if epoch == 0 and not Path("fault").exists():
            time.sleep(1.1)
        if epoch == 2 and not Path("fault").exists():
            Path("fault").touch()
            torch.poisoned = True
        if getattr(torch, "poisoned", False):
            raise torch.AcceleratorError("CUDA error: unspecified launch failure")
        yield from super().steps(epoch)

@register("hangs")
class Hangs(METHODS["ce"]):
    def setup(self):
        time.sleep(1000)

@register("insatiable")
class Insatiable(METHODS["ce"]):
    def setup(self):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 9.00 TiB")
"""
GATED = "run --plugin faults.py --methods gated --noise sym:0.4 --seeds 1 --epochs 8"


@pytest.fixture
def here(cli, tmp_path):
    Path("faults.py").write_text(PLUGIN)
    return tmp_path


def ended(command, folder):
    process = started(command, folder)
    output = "".join(process.communicate())
    wait_until(lambda: group_is_gone(process.pid))
    return process.returncode, output


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    (folder / "faults.py").write_text(PLUGIN)
    assert ended(GATED, folder)[0] == 0
    return outcomes(folder / "results")


def held_at_the_gate(folder, flags=""):
    Path("gate").touch()
    process = started(f"{GATED} {flags}", folder)
    wait_until(Path("waiting").exists)
    return process


@pytest.mark.parametrize("stop", ["ctrl-c", "sigterm", "sigterm to all", "kill-9", "damaged"])
@pytest.mark.usefixtures("no_workers", "own_registry")
def test_a_stopped_run_goes_on_from_its_checkpoint(here, cli, caplog, undisturbed, stop):
    process = held_at_the_gate(here, "--checkpoint-every 0.05" * (stop == "kill-9"))
    assert "0 done, 1 running, 0 failed, 0 missing" in cli("status").output
    number = {"ctrl-c": signal.SIGINT, "kill-9": signal.SIGKILL}.get(stop, signal.SIGTERM)
    if stop == "kill-9":
        wait_until(lambda: list(here.glob("results/checkpoints/*.pt")))
    (os.kill if stop == "sigterm" else os.killpg)(process.pid, number)
    _, errors = process.communicate()
    wait_until(lambda: group_is_gone(process.pid))
    assert "Traceback" not in errors
    if stop != "kill-9":
        assert process.returncode == 128 + number
        assert "The same command does the rest" in errors
    told = cli("status").output
    assert "gated seed 0 (has a checkpoint)" in told
    assert f"dat-bench {GATED}" in told

    [checkpoint] = here.glob("results/checkpoints/*.pt")
    if stop == "damaged":
        checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    Path("gate").unlink()
    Path("epochs").unlink()
    assert cli(GATED).exit_code == 0
    assert ("starts again from its first epoch" in caplog.text) == (stop == "damaged")
    assert (Path("epochs").read_text()[0] == "0") == (stop == "damaged")
    assert outcomes("results") == undisturbed
    assert [each.parent.name for each in here.glob("results/*/*")] == ["runs"]


def test_a_second_command_waits_and_takes_over_when_the_first_dies(here, undisturbed):
    first = held_at_the_gate(here)
    second = started(f"{GATED} --methods ce", here)
    assert any(" ce seed 0" in line for line in second.stderr)
    assert Path("epochs").read_text().split() == list("01234")
    first.kill()
    first.communicate()
    Path("gate").unlink()
    second.communicate()
    assert second.returncode == 0
    assert undisturbed.items() < outcomes("results").items()


def test_commands_that_share_a_folder_do_no_run_twice(here):
    both = [started(f"{GATED} --seeds 20 --jobs 1", here) for _ in range(2)]
    outputs = [each.communicate()[0] for each in both]
    assert Path("epochs").read_text().split().count("0") == 20
    assert all("(20)" in each for each in outputs)
    assert len(pd.read_csv("results/runs.csv")) == 20


def test_a_few_random_kills(tmp_path):
    assert soak(2, tmp_path, size="--seeds 1 --epochs 60 --subset 200", longest=4)["kills"] == 2


def test_a_worker_that_dies_or_runs_out_of_memory(here):
    methods = "hungry,dies-once,insatiable"
    status, output = ended(f"run --plugin faults.py --methods {methods} {TINY} --seeds 1", here)
    runs = pd.read_csv("results/runs.csv", index_col="method")
    assert "is tried once more" in output
    assert runs.loc["dies-once", "status"] == "ok"
    if "2 at a time" in output:
        assert "from now on, 1 at a time" in output
        assert runs.loc["hungry", "status"] == "ok"
    assert status == 1
    assert "to itself; lower recipe.batch_size" in runs.loc["insatiable", "reason"]
    [(name, reason)] = [each for each in dat_bench.status().failed if "insatiable" in each[0]]
    assert (name, reason[:13]) == ("digits sym:0.4 insatiable seed 0", "out of memory")


def test_a_cuda_error_or_a_hang_fails_one_run_and_keeps_its_checkpoint(here):
    Path("grid.toml").write_text(
        "[[grid]]\nmethods = 'poison'\n[[grid]]\nmethods = 'hangs'\nseeds = 1\n"
    )
    status, _ = ended(
        f"run --plugin faults.py --config grid.toml {TINY} --timeout 6 --jobs 1", here
    )
    runs = pd.read_csv("results/runs.csv").query("status == 'failed'").set_index("method")
    assert (status, runs["reason"].to_dict()) == (
        1,
        {
            "poison": "AcceleratorError: CUDA error: unspecified launch failure",
            "hangs": "timed out after 6 s (--timeout)",
        },
    )
    poisoned = runs.loc["poison", "run_id"]
    assert [each.stem for each in here.glob("results/checkpoints/*")] == [poisoned]
    assert "in steps" in ResultsFolder("results").get(poisoned).traceback


@pytest.mark.parametrize(
    "text", ["CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"]
)
def test_each_library_has_its_own_words_for_no_memory(text):
    assert is_out_of_memory(RuntimeError(text))
    assert not is_out_of_memory(RuntimeError("CUDA error: device-side assert triggered"))


def failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
@pytest.mark.usefixtures("no_workers")
def test_a_run_that_cannot_be_stored_is_rescued(cli, tmp_path, monkeypatch, code):
    command = f"run --methods ce {TINY} --seeds 3 --jobs 1"
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(ResultsFolder, "save", failing(code))
        result = cli(command)
    [rescued] = tmp_path.glob("dat-bench-rescued-*/*.json")
    assert result.exit_code == 1
    for words in (os.strerror(code), str(rescued.parent), "repeat the command"):
        assert words in result.stderr
    shutil.copy(rescued, "results/runs")
    with monkeypatch.context() as patch:
        patch.setattr(claims.Claim, "reserve_room", failing(code))
        assert "Make room or allow writing" in cli(command).stderr
    assert "1 already done, 2 to run" in cli(f"{command} --dry-run").output


def test_a_folder_that_cannot_be_written_is_refused_before_training(cli, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", failing(errno.EROFS))
    result = cli(f"run {TINY}")
    assert result.exit_code == 2
    assert "Read-only file system. Choose another --out" in result.stderr


@pytest.mark.usefixtures("no_workers")
def test_damaged_and_resaved_files_change_no_result(cli):
    command = f"run --methods ce {TINY} --seeds 2"
    cli(command)
    expected, table = outcomes("results"), cli("report").stdout.split("Training time")[0]
    runs = pd.read_csv("results/runs.csv")
    runs.assign(acc_last=100).to_csv("results/runs.csv", sep=";", decimal=",", encoding="utf-16")
    assert cli("report").stdout.startswith(table)

    file = min(Path("results/runs").iterdir())
    whole = file.read_text()
    file.write_text(json.dumps(json.loads(whole) | {"format": 99}))
    for each in (command, "report", "status", "verify"):
        assert "Upgrade dat-bench" in cli(each).stderr
    file.write_text(whole[:-50])
    assert "1 already done, 1 to run" in cli(command).output
    assert outcomes("results") == expected
    assert pd.read_csv("results/runs.csv")["acc_last"].equals(runs["acc_last"])
