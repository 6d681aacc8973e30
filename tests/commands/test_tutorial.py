"""The tutorial's commands, as it prints them, but with fewer epochs."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import DOCS
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


@pytest.mark.usefixtures("own_registry", "no_workers")
def test_from_an_idea_to_a_table(cli):
    text = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    assert Path(shutil.copy(DOCS / "examples/peers.py", ".")).read_text() in text
    commands = re.findall(r"^dat-bench (\w+)(.*)", text, re.MULTILINE)
    assert [name for name, _ in commands] == ["run", "run", "check", "tune", "run", "report"]
    for name, flags in commands:
        result = cli(name + flags + " --epochs 3" * (name in ("run", "tune")))
        assert result.exit_code == 0, result.output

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
