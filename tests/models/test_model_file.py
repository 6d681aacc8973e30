"""What a model file can hold, and the formats that it had."""

import pandas as pd
import pytest
import torch
from helpers import FIXTURES, noisy_table

import dat_bench
from dat_bench import UsageError
from dat_bench.conformance.toys import toy_run
from dat_bench.methods import METHODS
from dat_bench.models import file as model_file
from dat_bench.models.best_epoch import predicting_networks


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"logistic-regression"}))
def test_every_method_with_a_network_can_be_saved(method):
    run = toy_run(method, epochs=1)
    assert len(predicting_networks(run)) == len(getattr(run.method, "networks", [0]))


def test_a_predictor_that_no_file_could_hold_is_refused():
    run = toy_run()
    run.method.predictors = lambda: [lambda inputs: -run.method.network(inputs)]
    with pytest.raises(UsageError, match="cannot be saved"):
        predicting_networks(run)


def test_a_model_of_format_1_predicts_as_it_did():
    expected = pd.read_csv(FIXTURES / "model-1.csv")
    found = dat_bench.predict(FIXTURES / "model-1.safetensors", expected[["a", "b", "c", "site"]])
    assert found["confidence"].tolist() == pytest.approx(expected["confidence"], abs=1e-4)


def test_a_bad_model_file_is_refused(tmp_path, monkeypatch):
    whole = (FIXTURES / "model-1.safetensors").read_bytes()
    torch.save({}, tmp_path / "pickled")
    (tmp_path / "cut").write_bytes(whole[:-9])
    (tmp_path / "garbled").write_bytes(whole[:-9] + b"123456789")
    for name in ("pickled", "cut", "garbled"):
        with pytest.raises(UsageError, match="damaged"):
            dat_bench.predict(tmp_path / name, noisy_table(3))
    monkeypatch.setattr(model_file, "MODEL_FORMAT", 0)
    with pytest.raises(UsageError, match="Upgrade"):
        dat_bench.predict(FIXTURES / "model-1.safetensors", noisy_table(3))


def test_a_model_of_format_2_predicts_as_it_did():
    expected = pd.read_csv(FIXTURES / "model-2.csv", sep=";", decimal=",")["confidence"]
    found = dat_bench.predict(FIXTURES / "model-2.safetensors", FIXTURES / "model-2.csv")
    assert found["confidence"].tolist() == pytest.approx(expected, abs=1e-4)
