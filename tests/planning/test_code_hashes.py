"""An edit to any file that a plugin rests on gives new runs."""

import importlib
import sys
from pathlib import Path

import pytest

from dat_bench.planning.code_hashes import code_fingerprint, users_files

PLUGIN = """
from dat_bench.methods import Method
class Mine(Method):
    def setup(self):
        import numpy, json, not_installed
        {line}
"""
FILES = {
    "mine/tools/__init__.py": "",
    "mine/tools/late.py": "",
    "mine/tools/middle.py": "from common import WEIGHT\nfrom .late import *",
    "mine/loose/deep/leaf.py": "",
    "mine/common.py": "",
    "mine/unused.py": "",
    "elsewhere/shared_code.py": "",
}


@pytest.mark.parametrize(
    ("line", "helpers"),
    [
        ("from tools.late import WEIGHT", "__init__ late"),
        ("from tools import middle", "__init__ middle late common"),
        ("import loose.deep.leaf", "leaf"),
        ("import shared_code", "shared_code"),
        ("importlib.import_module('common')", "common"),
    ],
)
def test_every_helper_counts_and_nothing_else(tmp_path, monkeypatch, line, helpers):
    for name, text in (FILES | {"mine/my_plugin.py": PLUGIN.format(line=line)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for folder in ("mine", "elsewhere"):
        monkeypatch.syspath_prepend(tmp_path / folder)
    method = importlib.import_module("my_plugin").Mine
    try:
        counted = []
        for name, text in FILES.items():
            before = code_fingerprint(method)
            (tmp_path / name).write_text(f"{text}\n# A comment.")
            assert code_fingerprint(method) == before
            (tmp_path / name).write_text(f"{text}\nWEIGHT = 2")
            counted += [Path(name).stem] * (code_fingerprint(method) != before)
        assert sorted(counted) == sorted(helpers.split())
        assert {Path(each).stem for each in users_files(method)} == {"my_plugin", *counted}
    finally:
        del sys.modules["my_plugin"]


def test_code_changes_the_fingerprint_and_prose_does_not(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_constants.py").write_text("SCALE = 2\n")
    source = (
        "from dat_bench.methods import LossMethod\n"
        "def scale():\n    from my_constants import SCALE\n"
        'class Mine(LossMethod):\n    """Doc."""\n    power = 1\n'
    )
    file = tmp_path / "my_loss.py"
    file.write_text(source)
    method = importlib.import_module("my_loss").Mine
    first = code_fingerprint(method)
    file.write_text(source.replace("Doc.", "Other words.") + "\n# A comment.\n")
    assert code_fingerprint(method) == first
    file.write_text(source.replace("power = 1", "power = 2"))
    second = code_fingerprint(method)
    (tmp_path / "my_constants.py").write_text("SCALE = 3\n")
    assert len({first, second, code_fingerprint(method)}) == 3
