"""`--debug`, and methods that have no file."""

import os
import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch
from helpers import outcomes

import dat_bench
from dat_bench.methods import METHODS
from dat_bench.planning.code_hashes import code_fingerprint

pytestmark = pytest.mark.usefixtures("own_registry")
GRID = {"noise": "sym:0.3", "seeds": 1, "epochs": 2, "quiet": True}
CELL = """
import os
from dat_bench.methods import METHODS, register, setting
from my_helper import bias
SCALE, processes = 1.0, set()

def scaled(losses):
    return SCALE * losses + bias()

@register("from-a-cell")
class FromACell(METHODS["ce"]):
    weight: float = setting(1.0)
    def loss(self, logits, labels):
        os.environ["TRAINED_HERE"] = "yes"
        return self.weight * scaled(super().loss(logits, labels))
"""


@pytest.fixture
def notebook(cli, tmp_path, monkeypatch):
    """Runs a cell as IPython does, in a `__main__` that has no file."""
    Path("my_helper.py").write_text("def bias():\n    return 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    monkeypatch.setenv("TRAINED_HERE", "no")

    def execute(cell):
        exec(cell, vars(sys.modules["__main__"]))
        return code_fingerprint(METHODS["from-a-cell"])

    yield execute
    del sys.modules["my_helper"]


def test_a_notebooks_method_runs_here_to_a_workers_very_result(notebook):
    notebook(CELL)
    dat_bench.run(methods="from-a-cell", out="worker", **GRID)
    assert os.environ["TRAINED_HERE"] == "no"
    state, stored = torch.get_rng_state(), dat_bench.load_runs("worker")
    for out in ("here", "worker"):
        os.environ["TRAINED_HERE"] = "no"
        dat_bench.run(methods="from-a-cell", out=out, debug=True, **GRID)
        assert os.environ["TRAINED_HERE"] == "yes"
    assert outcomes("here") == outcomes("worker")
    assert dat_bench.load_runs("worker").equals(stored)
    assert torch.equal(torch.get_rng_state(), state)


def test_an_edit_in_a_notebook_gives_new_runs(notebook):
    first = notebook(CELL)
    assert notebook(f"\n\n# Moved down.\n{CELL}\nunrelated = 5") == first
    edits = [
        ("SCALE * losses", "SCALE / losses"),
        ("= 1.0, set", "= 2.0, set"),
        ("g(1.0)", "g(2.0)"),
    ]
    found = {notebook(CELL.replace(*each)) for each in edits}
    Path("my_helper.py").write_text("def bias():\n    return 1\n")
    assert len({first, *found, notebook(CELL)}) == 5


def test_an_exception_keeps_its_traceback(cli):
    plugin = "from dat_bench.methods import METHODS, register\n@register('reads')\n"
    Path("reads.py").write_text(
        plugin + "class Reads(METHODS['ce']):\n    def setup(self):\n        open('nowhere')\n"
    )
    with pytest.raises(FileNotFoundError, match=r"In the run digits sym:0\.2 reads") as caught:
        cli("run --plugin reads.py --methods reads --debug")
    assert caught.traceback[-1].name == "setup"
    assert not dat_bench.status().running
    assert "takes no --cluster or --timeout" in cli("run --debug --timeout 5").stderr
