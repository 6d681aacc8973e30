"""The commands of the README and the tutorials, as they are printed, but with fewer epochs."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import DOCS, ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

pytestmark = pytest.mark.usefixtures("own_registry", "no_workers")


def follow(text, cli):
    """Run the page's commands in order. Returns the name of each, and what the last printed."""
    shell = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    commands = re.findall(r"^dat-bench (\w+)([^#\n]*)", shell, re.MULTILINE)
    for name, flags in commands:
        result = cli(name + flags + " --epochs 3" * (name in ("run", "tune", "train")))
        assert result.exit_code == 0, result.output
    return [name for name, _ in commands], result.output


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("dat_bench.report.write._figures", lambda *_: {})


@pytest.mark.usefixtures("no_figures")
def test_the_readme(cli):
    text = (ROOT / "README.md").read_text(encoding="utf-8").replace(" && .venv/bin/", "\n")
    shutil.copytree(DOCS / "examples", "docs/examples")
    assert follow(text, cli)[0][:2] == ["run", "report"]
    assert "bootstrap" in pd.read_csv("results/runs.csv")["method"].tolist()


@pytest.mark.usefixtures("no_figures")
def test_compare_methods(cli):
    assert "identical" in follow((DOCS / "compare.md").read_text(encoding="utf-8"), cli)[1]
    tables = Path("reports/tables.md").read_text(encoding="utf-8")
    for row in ("Logistic regression", "CE on the true labels", "GCE (tuned, 4 trials)"):
        assert f"| {row} " in tables


def test_fix_my_labels(cli):
    text = (DOCS / "fix-labels.md").read_text(encoding="utf-8")
    exec(re.search(r"```python(.*?)```", text, re.DOTALL)[1], made := {})
    assert follow(text, cli)[0] == ["audit", "apply", "train", "predict"]
    before, after, predicted = (
        pd.read_csv(f"{each}.csv")["label"].to_numpy()
        for each in ("digits", "corrected", "predictions")
    )
    true = made["true"].to_numpy()
    assert (after != true[:1400]).mean() < 0.05 < 0.15 < (before != true[:1400]).mean()
    assert (predicted == true[1400:]).mean() > 0.8


def test_add_a_method(cli):
    text = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    assert Path(shutil.copy(DOCS / "examples/peers.py", ".")).read_text() in text
    assert follow(text, cli)[0] == ["run", "run", "check", "tune", "run", "report"]

    logged = pd.read_csv("scratch/curves.csv").query("rate == 0.2")["effective_share"].tolist()
    assert logged[0] == 1 > logged[1] > 0
    [folder] = Path("scratch/tensorboard").iterdir()
    events = EventAccumulator(str(folder)).Reload().Scalars("effective_share")
    assert {e.step: e.value for e in events} == pytest.approx(dict(enumerate(logged, 1)))

    table = pd.read_csv("reports/tables.csv").query("measure == 'last'").set_index("method")
    assert table["n"].to_dict() == {"ce": 3, "coteaching": 3, "peers": 3}
    assert table.loc["peers", "pairs"] == 3
    assert len(list(Path("reports").glob("*-logged-*_share.png"))) == 2
    assert '"effective_share"' in Path("reports/index.html").read_text(encoding="utf-8")
