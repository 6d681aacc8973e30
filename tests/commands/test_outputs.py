"""We replace only what we wrote, and never an input."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_record

import dat_bench
from dat_bench import UsageError
from dat_bench.results.folder import ResultsFolder
from dat_bench.utils import outputs
from dat_bench.utils.outputs import CHECKSUMS, Output

pytestmark = pytest.mark.usefixtures("no_workers")
TINY = "--methods ce --epochs 1 --subset 100 --noise clean --seeds 1 --out out"
COMMANDS = {
    "noise --noise sym:0.2 --out out/labels.csv": ["labels.csv"],
    "speed --out out/speed.csv": ["speed.csv"],
    "report --out out": ["index.html", "tables.md", "tables.tex", "tables.csv"],
    f"run {TINY}": ["runs.csv", "curves.csv"],
    f"tune {TINY} --trials 1": ["tuned.csv", "trials.csv"],
    "audit data.csv --out out": ["suspects.csv", "summary.json", "gallery.html"],
    "train data.csv --method ce --epochs 1 --out out/model": ["model"],
    "predict model data.csv --out out/p.csv": ["p.csv"],
}


@pytest.fixture
def ready(cli, monkeypatch):
    """Data, a model and a result to report."""
    rng = np.random.default_rng(0)
    pd.DataFrame({"x": rng.normal(size=40), "label": [0, 1] * 20}).to_csv("data.csv", index=False)
    dat_bench.train("data.csv", "model", method="ce", epochs=1, quiet=True)
    stored(make_record())
    names = "backbone method device threads precision execution images_per_second ratio peak_mb"
    names += " baseline_images_per_second mflop_per_image matrix_gflops matrix_share"
    row = dict.fromkeys(names.split(), 1)
    monkeypatch.setattr("dat_bench.commands.speed.speed_rows", lambda **_: [row])
    monkeypatch.setattr("dat_bench.report.write._figures", lambda *_: {})
    return cli


def stored(*records, folder="results"):
    ResultsFolder(folder).create()
    for each in records:
        ResultsFolder(folder).save(each)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_users_file_stays_and_our_own_is_replaced(ready, command):
    assert ready(command).exit_code == 0
    assert ready(command).exit_code == 0
    assert not Path("out/replaced").exists()
    for listed in (True, False):
        for file in (Path("out", each) for each in COMMANDS[command]):
            ours = file.read_bytes()
            file.write_text("index,label,true_label\n0,mine,mine\n")
            result = ready(command)
            assert (result.exit_code, str(file) in result.stderr) == (2, True)
            assert "mine" in file.read_text()
            file.write_bytes(ours)
        if listed:
            Path("out", CHECKSUMS).unlink()
    # As if the files had been copied here without their list.
    assert ready(command).exit_code == 0


def test_an_edit_is_never_lost(ready):
    ready("report --out out"), ready(f"run {TINY}")
    for name in ("tables.tex", "runs.csv"):
        with Path("out", name).open("a") as file:
            file.write("my note")
    assert "was edited" in ready("report --out out").stderr
    assert ready(f"run {TINY}").exit_code == 0
    [kept] = Path("out/replaced").iterdir()
    assert (kept.read_text()[-7:], "my note" in Path("out/runs.csv").read_text()) == (
        "my note",
        False,
    )


def test_an_input_is_never_replaced(ready):
    assert ready("predict model data.csv --out p.csv").exit_code == 0
    ready("audit data.csv")
    for line in (
        "predict model p.csv --out ./audit/../p.csv",
        "predict model data.csv --out model",
        "audit audit/suspects.csv --ignore-columns suggested_label --epochs 1",
    ):
        assert "is an input of this command" in ready(line).stderr


def test_a_report_takes_away_its_earlier_figures_and_no_others(cli):
    stored(make_record(), folder="first"), stored(make_record(lr=0.1), folder="second")
    earlier = [each for each in dat_bench.write_report("first").files if each.suffix == ".png"]
    earlier[0].write_text("painted over")
    shutil.copy(earlier[1], "reports/mine.png")
    files = dat_bench.write_report("second").files
    assert {*Path("reports").rglob("[!.]*.*")} == {*files, earlier[0], Path("reports/mine.png")}


def test_the_list_of_checksums_stays_short(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "_MOST_LINES", 5)
    for number in range(30):
        Output(tmp_path / "a").write(str(number))
    assert len((tmp_path / CHECKSUMS).read_text().splitlines()) < 10
    with pytest.raises(UsageError, match="is a folder"):
        Output(tmp_path).check()


@pytest.mark.skipif(os.name == "nt", reason="has no such file")
def test_a_device_is_written_to_and_not_replaced(cli):
    assert cli(f"noise --noise sym:0.2 --out {os.devnull}").exit_code == 0
    assert Path(os.devnull).is_char_device()
