import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import FIXTURES, make_record

from dat_bench import UsageError, load_curves, load_runs
from dat_bench.results.folder import ResultsFolder
from dat_bench.results.rows import run_row
from dat_bench.utils.files import atomic_text


@pytest.fixture
def folder(tmp_path):
    created = ResultsFolder(tmp_path)
    created.create()
    return created


def test_the_three_rules():
    test = [10, 90, 80, *[50] * 35, 40, 44]
    row = run_row(make_record(test_acc=test, val_acc=[1, 2, 9, 9, *[3] * 36]))
    assert [row[each] for each in ("acc_last", "acc_val", "acc_oracle")] == [42, 80, 90]
    assert (row["val_epoch"], row["noisy_val"]) == (3, 3)
    assert run_row(make_record(test_acc=[10, 20, 15]))["acc_last"] == 15


def test_the_csv_files_equal_the_frames(folder):
    folder.save(make_record())
    folder.export()
    columns = ["run_id", "acc_last", "method_code", "format"]
    pd.testing.assert_frame_equal(
        pd.read_csv(folder.path / "runs.csv")[columns], load_runs(folder.path)[columns]
    )
    pd.testing.assert_frame_equal(pd.read_csv(folder.path / "curves.csv"), load_curves(folder.path))


def test_a_failure_has_no_score_and_its_reason_stays_text(folder):
    folder.save(make_record(fields={"status": "failed", "reason": '=cmd|"x", y'}))
    folder.export()
    [row] = pd.read_csv(folder.path / "runs.csv").to_dict("records")
    assert row["reason"] == '\'=cmd|"x", y'
    assert pd.isna(row["acc_last"])


def test_a_finished_run_survives_a_later_failure_and_keeps_its_diagnostics(folder):
    folder.save(make_record(fields={"diagnostics": {"divergence": {}}}))
    folder.save(make_record(fields={"diagnostics": {"features": {}}}))
    folder.save(make_record(fields={"status": "failed"}))
    [record] = folder
    assert (record.status, set(record.diagnostics)) == ("ok", {"divergence", "features"})


@pytest.mark.parametrize("content", ["", '{"format": 1, "run', "[]", '{"format": 1}'])
def test_a_damaged_record_counts_as_missing(folder, content, caplog):
    (folder.path / "runs/x.json").write_text(content)
    assert folder.get("x") is None
    assert "damaged" in caplog.text


def test_a_newer_format_is_refused_and_left_alone(folder):
    record = make_record()
    file = folder.path / f"runs/{record.run_id}.json"
    file.write_text(json.dumps({"format": 99}))
    with pytest.raises(UsageError, match="Upgrade"):
        folder.save(record)
    assert json.loads(file.read_text()) == {"format": 99}


def test_a_runs_csv_without_its_records_is_not_overwritten(tmp_path):
    (tmp_path / "runs.csv").write_text("run_id,dataset,noise,rate,all that is left\n")
    with pytest.raises(UsageError, match="overwritten"):
        ResultsFolder(tmp_path).check_tables([], tuning=False)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def interrupted():
        with atomic_text(tmp_path / "file") as file:
            file.write("half")
            raise KeyboardInterrupt

    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_record_of_format_1_opens_whole(cli):
    stored = FIXTURES / "results-1"
    [file] = stored.glob("runs/*.json")
    [record] = ResultsFolder(stored)
    assert record.model_dump(exclude_unset=True) == json.loads(file.read_text())
    assert load_curves(stored)["test_acc"].tolist() == record.curves["test_acc"]
    last = f"{record.curves['test_acc'][-1]:.1f}"
    assert last in cli(f"report '{stored}'").output
    assert f"{last} (1)" in Path("reports/tables.md").read_text(encoding="utf-8")


def test_records_may_be_packed_and_a_loose_one_wins(folder, tmp_path):
    for seed in range(2):
        folder.save(make_record(seed=seed))
    shutil.make_archive(tmp_path / "runs", "zip", tmp_path, "runs")
    shutil.rmtree(tmp_path / "runs")
    packed = ResultsFolder(tmp_path)
    packed.create()
    packed.save(make_record(fields={"diagnostics": {"features": {}}}))
    assert [list(each.diagnostics) for each in packed] == [["features"], []]
    (tmp_path / "runs.zip").write_bytes((tmp_path / "runs.zip").read_bytes()[:-30])
    with pytest.raises(UsageError, match="damaged"):
        load_runs(tmp_path)


def test_a_logged_curve_has_gaps_for_the_epochs_that_lack_it():
    record = make_record(fields={"curves": {}})
    for scores in ({"loss": 3}, {"loss": 2, "kept": 0.5}, {"loss": 1}):
        record.add_epoch(scores)
    assert record.curves == {"loss": [3, 2, 1], "kept": [None, 0.5, None]}


def test_records_of_format_2_open_whole():
    """They are plain runs, runs with a trusted set, and one method's trials and tuned runs."""
    stored = FIXTURES / "results-2"
    folder = ResultsFolder(stored)
    with zipfile.ZipFile(stored / "runs.zip") as archive:
        for name in archive.namelist():
            record = folder.get(Path(name).stem).model_dump(mode="json", exclude_unset=True)
            assert record == json.loads(archive.read(name))
    assert (len(load_runs(stored)), len(load_runs(stored, trials=True))) == (30, 6)
