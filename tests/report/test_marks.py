"""What a table says beside a method's name, for new records and for those of older formats."""

import importlib
from pathlib import Path

import pytest
from helpers import FIXTURES, make_record

from dat_bench.conformance.toys import toy_run
from dat_bench.methods import METHODS
from dat_bench.planning.code_hashes import code_fingerprint
from dat_bench.report.comparisons import comparisons_of
from dat_bench.report.measures import LAST
from dat_bench.report.repeat_commands import repeating_commands
from dat_bench.report.scoreboard import Scoreboard
from dat_bench.results.folder import ResultsFolder
from dat_bench.results.frames import runs_frame


def table_of(records):
    [comparison] = comparisons_of(runs_frame(records))
    return Scoreboard(comparison).table(LAST)


@pytest.fixture(scope="module")
def stored():
    """Runs on digits at sym 0.5, in format 2."""
    records = (e for e in ResultsFolder(FIXTURES / "results-2") if e.spec.dataset == "digits")
    return {each.spec.method: each for each in records if not each.spec.trusted}


@pytest.mark.parametrize(
    ("method", "ensemble"),
    [("ce", False), ("dat", False), ("coteaching", False), ("dividemix", True), ("elr-plus", True)],
)
def test_an_ensemble_is_found_by_watching_its_predictors(method, ensemble):
    run = toy_run(method)
    run.task.modules.eval()
    assert run.is_ensemble() == ensemble


def test_a_failed_run_does_not_take_the_mark_away():
    failed = make_record("dividemix", fields={"status": "failed"})
    table = table_of([failed, make_record("dividemix", seed=1, fields={"ensemble": True})])
    assert [row[0] for row in table.rows] == ["dividemix¶"]
    assert "¶ scored as an ensemble of two or more networks" in table.notes


@pytest.mark.parametrize(
    ("recipe", "names"),
    [
        ({}, ["ce", "dat", "disc [paper: SGD, strong augmentation]", "gce [paper: SGD]"]),
        ({"optimizer": "sgd", "augment": True}, ["ce", "dat [paper: Adam]", "disc", "gce"]),
    ],
)
def test_a_row_names_what_its_paper_uses_and_the_recipe_lacks(recipe, names):
    records = [
        make_record(each, fields={"paper_uses": METHODS[each].paper_uses}, **recipe)
        for each in ("ce", "dat", "disc", "gce")
    ]
    table = table_of(records)
    assert [row[0] for row in table.rows] == names
    assert any(each.startswith("[paper: X]") for each in table.notes)


@pytest.mark.usefixtures("no_workers")
def test_a_run_stores_its_marks(cli):
    cli("run --methods dividemix --noise clean --seeds 1 --epochs 1 --subset 100")
    [record] = ResultsFolder("results")
    assert (record.ensemble, record.paper_uses) == (True, ["sgd", "augmentation"])
    cli("report")
    for file in ("tables.md", "tables.csv"):
        text = Path("reports", file).read_text(encoding="utf-8")
        assert "DivideMix¶" in text
        assert "augmentation" in text


def test_declaring_what_a_paper_uses_makes_no_stored_run_stale(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for name, line in (("bare", ""), ("declares", "paper_uses = ('sgd',)"), ("other", "q = 1")):
        (tmp_path / f"marks_{name}.py").write_text(f"class Mine:\n    passes = 1\n    {line}\n")
        importlib.invalidate_caches()
        found.append(code_fingerprint(importlib.import_module(f"marks_{name}").Mine))
    assert found[0] == found[1] != found[2]


def test_older_records_get_their_marks_and_show_the_optimiser_that_they_had(stored):
    table = table_of(stored[each] for each in ("dat", "dat-adaptive", "elr-plus"))
    names = ["dat", "dat-adaptive", "elr-plus¶ [paper: SGD]"]
    assert [row[0] for row in table.rows] == names
    assert "lr=0.001, schedule=linear" in table.title


@pytest.mark.usefixtures("no_workers")
def test_the_commands_of_older_records_still_give_their_recipe(stored, cli):
    for name in ("dat", "gce"):
        [command] = repeating_commands([stored[name]])
        command = command.removeprefix("dat-bench ").replace("bf16", "fp32")
        cli(f"{command} --subset 40 --out {name}")
        [again] = ResultsFolder(name)
        for part in ("recipe", "settings"):
            assert getattr(again.spec, part) == getattr(stored[name].spec, part)
