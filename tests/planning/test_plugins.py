"""Plugins register for the life of a process, so each test has a process of its own."""

import subprocess
import sys
from importlib.metadata import EntryPoint

import numpy as np
import pandas as pd
import pytest
from helpers import DOCS

from dat_bench import Dataset, UsageError
from dat_bench.plugins import load_plugins

METHOD, EXTRAS = DOCS / "examples/my_method.py", DOCS / "examples/my_extras.py"


def command(folder, *words):
    done = subprocess.run(
        [sys.executable, "-B", "-m", "dat_bench", *words],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout + done.stderr


def test_the_docs_show_the_example_that_is_tested():
    assert METHOD.read_text() in (DOCS / "extending.md").read_text(encoding="utf-8")
    assert len(METHOD.read_text().splitlines()) < 20


@pytest.mark.usefixtures("own_registry")
def test_the_example_conforms(cli):
    result = cli(f"check bootstrap --plugin '{METHOD}'")
    assert (result.exit_code, result.output.strip().endswith(" 0 failed")) == (0, True)


def test_every_kind_of_plugin_reaches_the_workers_and_an_edit_is_noticed(tmp_path):
    extras = tmp_path / "extras.py"
    extras.write_text(EXTRAS.read_text().replace(", labels_are_true=True", ""))
    grid = "run --methods bootstrap,coteaching --datasets cancer --noise to-zero:0.2"
    words = [*f"{grid} --backbone narrow --epochs 4 --seeds 1 --jobs 2".split()]
    words += ["--plugin", METHOD, "--plugin", extras]
    status, output = command(tmp_path, *words)
    assert status == 0, output
    assert "†" not in output  # The labels may be wrong already, so the rate is estimated.
    assert pd.read_csv(tmp_path / "results/runs.csv")["status"].tolist() == ["ok", "ok"]
    assert "2 already done" in command(tmp_path, *words, "--dry-run")[1]
    extras.write_text(extras.read_text().replace("Tanh", "ReLU"))
    assert "0 already done" in command(tmp_path, *words, "--dry-run")[1]


def test_a_script_may_define_a_method_and_needs_no_main_guard(tmp_path):
    call = "dat_bench.run(methods='bootstrap', noise='open:0.2', epochs=2, seeds=1, quiet=True)"
    (tmp_path / "script.py").write_text(f"{METHOD.read_text()}\nimport dat_bench\n{call}\n")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert pd.read_csv(tmp_path / "results/runs.csv")["status"].tolist() == ["ok"]


def test_an_entry_point_needs_no_flag(tmp_path):
    # `python -m` puts the working folder on the path, so this counts as installed.
    (tmp_path / "mine.py").write_text(METHOD.read_text())
    info = tmp_path / "mine-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[dat_bench.plugins]\nmine = mine\n")
    assert "bootstrap" in command(tmp_path, "list")[1]


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("broken_plugin.py", "\n1 / 0", "line 2: ZeroDivisionError"),
        ("json.py", "", "Rename"),
        ("plugin.txt", "", "my_method.py"),
        ("greedy.py", "import dat_bench\ndat_bench.register_noise('sym')(lambda: 0)", "taken"),
    ],
)
def test_a_bad_plugin_is_named(tmp_path, monkeypatch, name, source, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / name).write_text(source)
    with pytest.raises(UsageError, match=message):
        load_plugins([tmp_path / name])


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (np.ones((4, 3, 8, 8)), [0, 1, 0, 1], "channels last"),
        (np.ones((4, 2)), [0, 1, 0], "labels shaped"),
        (np.ones((4, 2)), list("abab"), "integers"),
        (np.full((4, 2), np.nan), [0, 1, 0, 1], "NaN"),
        (np.ones((4, 2)), [0, 0, 0, 0], "2 to"),
    ],
)
def test_a_bad_data_set_is_named(inputs, labels, message):
    with pytest.raises(UsageError, match=message):
        Dataset(inputs, labels, inputs, labels).checked("mine")


def test_training_inputs_never_lead_to_the_test_inputs():
    whole = np.ones((8, 2), np.float32)
    checked = Dataset(whole[:4], [0, 1, 0, 1], whole[4:], [0, 1, 0, 1]).checked("mine")
    assert checked.train_inputs.base is None


def test_noise_loads_the_plugins_of_entry_points_too(cli, monkeypatch):
    broken = EntryPoint("mine", "not_installed", "dat_bench.plugins")
    monkeypatch.setattr("dat_bench.plugins.entry_points", lambda group: [broken])
    assert "Plugin not_installed" in cli("noise --noise sym:0.2").output
