"""What the command line says before any training."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dat_bench.methods import METHODS


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--methods dta", "Did you mean 'dat'?"),
        ("--datasets minst", "Did you mean 'mnist'?"),
        ("--noise symmetric:0.2", "Did you mean 'sym'?"),
        ("--recipe dat-papr", "Did you mean 'dat-paper'?"),
        ("--backbone resnet8", "Did you mean 'resnet18'?"),
        ("--set dat.bta=3", "Did you mean 'beta'?"),
        ("--set recipe.rl=3", "Unknown recipe setting"),
        ("--noise sym:20", "from 0 to 1"),
        ("--noise sym:0,2", "from 0 to 1"),
        ("--noise sym:nan", "from 0 to 1"),
        ("--noise sym", "needs a rate"),
        ("--noise clean:0.2", "takes no rate"),
        ("--set dat.beta=-1", "beta must be auto, or a number from 0"),
        ("--set dat.beta=inf", "finite"),
        ("--set gce.q=high", "valid number"),
        ("--set dat.loss=june", "'march'"),
        ("--set beta=3", "dat.beta=15"),
        ("--set dat.held_out=true", "sample_share"),
        ("--methods ce --set dat.beta=3", "not among --methods"),
        ("--methods dat-clean", "--trusted"),
        ("--set coteaching.noise_rate=1.5", "below 1"),
        ("--methods forward-oracle --noise open:0.2", "has none"),
        ("--noise human:worse", "Did you mean 'worst'?"),
        ("--noise human:worst", "CIFAR-10"),
        ("--noise matrix:nowhere.csv", "Cannot read"),
        ("--plugin nowhere.py", "existing file"),
        ("--methods ,", "methods"),
        ("--seeds 0", "seeds"),
        ("--seeds 100000000", "at most"),
        ("--epochs 0", "epochs"),
        ("--epochs 3 --set recipe.epochs=4", "twice"),
        ("--val-fraction 1", "val_fraction"),
        ("--subset 5000", "only 1347"),
        ("--subset 5", "fewer than 10"),
        ("--backbone cnn9", "at least 28x28"),
        ("--precision fp8", "'bf16'"),
        ("--jobs 0", "jobs"),
        ("--devices 99", "devices"),
        ("--devices cpu --execution graph", "CUDA"),
        ("--config nowhere.toml", "Cannot read"),
        ("--datasets nowhere/photos", "no file or folder"),
        ("--label-column y", "for your own data"),
        ("--shard 0/4", "I from 1"),
        ("--shard 5/4", "I from 1"),
        ("--tuned", "First run `dat-bench tune`"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(cli, flags, message):
    result = cli(f"run {flags}")
    assert result.exit_code == 2
    assert message in result.output
    assert len(result.output.splitlines()) == 1
    assert not Path("results").exists()


def test_a_dry_run_lists_the_runs_and_writes_nothing(cli):
    output = cli("run --methods Co-Teaching --noise pair:0.3 --first-seed 5 --dry-run").output
    assert "Data set digits, recipe digits" in output
    assert "digits pair:0.3 coteaching seed 7" in output
    assert not list(Path().iterdir())


def test_list_shows_everything_that_has_a_name(cli):
    output = cli("list").output
    for word in [*METHODS, "cifar100", "asym", "preact-resnet18", "jocor-mnist"]:
        assert word in output


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("dat_bench.cli", ["torch", "pandas", "numpy", "pydantic"]),
        ("dat_bench.report.write", ["torch"]),
        ("dat_bench.results.status", ["torch", "pandas"]),
        ("dat_bench.commands.run", ["timm", "distributed", "matplotlib", "scipy", "sklearn"]),
        ("dat_bench.report.terminal", ["scipy.stats", "scipy.optimize", "matplotlib"]),
    ],
)
def test_slow_libraries_are_imported_only_where_they_are_needed(module, unwanted):
    code = f"import sys, {module}; print([each for each in {unwanted} if each in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_redirected_output_takes_any_text(tmp_path):
    Path(tmp_path, "猫/sweeps").mkdir(parents=True)
    sweep = '{"command": "", "runs": {"a": {"description": "猫 †", "cost": 1}}}'
    Path(tmp_path, "猫/sweeps/a.json").write_text(sweep, encoding="utf-8")
    command = [sys.executable, "-m", "dat_bench", "status", str(tmp_path / "猫")]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "猫 †" in output.decode()
