"""The script that measures a GPU in parts, tested on the CPU."""

import runpy
import shlex

import pytest
from helpers import ROOT

from dat_bench.cli import main

SCRIPT = runpy.run_path(str(ROOT / "experiments/gpu_figures.py"))


@pytest.mark.parametrize("command", SCRIPT["COMMANDS"])
def test_its_commands_have_real_flags_and_files(command):
    name, *words = (
        e.format(here=SCRIPT["HERE"], runs="r", scratch="s") for e in shlex.split(command)
    )
    assert not main.commands[name].make_context(name, words).args
    assert all((ROOT / each).is_file() for each in words if each.endswith((".py", ".toml")))


def test_a_stopped_command_is_left_and_a_finished_one_is_not_repeated(tmp_path):
    commands = ["--version", "run --help"]
    assert SCRIPT["measure"](commands, tmp_path, 0) == 2
    assert SCRIPT["measure"](commands[:1], tmp_path, 100) == 0
    assert SCRIPT["measure"](commands, tmp_path, 100) == 0
    figures = (tmp_path / "figures.md").read_text(encoding="utf-8")
    assert (figures.count("dat-bench, version"), figures.count("--seeds N")) == (1, 1)
