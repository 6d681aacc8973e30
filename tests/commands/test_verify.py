"""Stored runs, trained again and compared."""

import json
from pathlib import Path

import pytest
from helpers import make_record, outcomes

from dat_bench.planning.devices import Machine
from dat_bench.results.folder import ResultsFolder


@pytest.mark.usefixtures("no_workers")
def test_verify_tells_a_match_from_a_difference(cli):
    cli("run --methods gce --epochs 3 --subset 300 --noise sym:0.4 --seeds 2")
    file = min(Path("results/runs").iterdir())
    record = json.loads(file.read_text())
    record["curves"]["test_acc"][-1] += 2
    record["environment"]["torch"] = "1.0"
    file.write_text(json.dumps(record))
    ResultsFolder("results").save(make_record(fields={"run_id": "z"}))
    before = outcomes("results")
    result = cli("verify")
    differs, same, not_run, total = result.stdout.splitlines()
    assert "up to 2.00 points apart in an epoch. Changed: torch 1.0 → " in differs
    assert same.endswith(": identical")
    assert "not run (Unknown data set 'blobs'" in not_run
    assert (result.exit_code, total[:6]) == (1, "1 of 3")
    assert outcomes("results") == before


@pytest.mark.usefixtures("no_workers")
def test_bfloat16_is_emulated_only_for_a_run_from_the_same_hardware(cli, monkeypatch):
    monkeypatch.setattr(Machine, "best_precision", lambda _: "fp32")
    cli("run --methods ce --epochs 1 --subset 300 --noise sym:0.4 --seeds 1 --precision bf16")
    assert cli("verify").exit_code == 0
    [file] = Path("results/runs").iterdir()
    record = json.loads(file.read_text())
    record["environment"]["hardware"] = "another"
    file.write_text(json.dumps(record))
    assert "Changed: the precision; hardware another → " in cli("verify").stdout
