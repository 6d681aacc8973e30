"""`train`'s choice of a method, its budget, and going on after a stop."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import noisy_table

import dat_bench
from dat_bench.execution.worker import Worker
from dat_bench.models.best_epoch import Fitted
from dat_bench.models.selection import REGRESSION, select

pytestmark = pytest.mark.usefixtures("no_workers")
DATA, TEST = noisy_table(200), noisy_table(100, 1)


def test_it_says_what_it_tried_and_the_file_gives_its_accuracy(cli):
    DATA.to_csv("data.csv", index=False), TEST.to_csv("test.csv", index=False)
    said = cli("train data.csv --test test.csv --epochs 3 --set recipe.normalise=true --out m")
    lines = said.stdout.splitlines()
    assert "over 5 validation splits" in lines[0]
    assert [each.split()[0] for each in lines[1:6]] == ["ce", "gjs", "elr-plus", "gce", "logistic"]
    model = dat_bench.load_model("m")
    accuracy = 100 * np.mean(model.predict(TEST) == TEST["truth"])
    assert accuracy > 90
    assert f"Test accuracy: {accuracy:.2f}%" in said.stdout
    assert model.predict_proba(TEST[:1]).shape == (1, len(model.classes_))
    assert not Path("m.unfinished").exists()


def test_the_budget_and_the_validation_split_limit_the_choice(tmp_path):
    small = dat_bench.train(DATA, tmp_path / "m", epochs=1, budget=1e-9)
    assert ([*small.tried], small.splits, small.beyond_the_budget) == (
        ["ce"],
        1,
        ["gjs", "elr-plus", "gce"],
    )
    blind = dat_bench.train(DATA, tmp_path / "m", epochs=2, val_fraction=0)
    assert (blind.method, blind.epoch, blind.val_acc) == ("gce", 2, None)


def test_pixels_have_their_own_list_and_a_method_with_changed_settings_comes_next(tmp_path):
    def omitted(data, **options):
        trained = dat_bench.train(data, tmp_path / "m", epochs=1, budget=1e-9, **options)
        return trained.beyond_the_budget

    assert omitted("digits", backbone="small-cnn") == ["gce", "elr", "dat"]
    assert omitted(DATA, set={"dat.beta": 5}) == ["dat", "gjs", "elr-plus", "gce"]


def fitted(wrong, size):
    """Logits of this size, which miss the label 0 on some of 200 samples."""
    logits = size * torch.eye(2)[[int(each in wrong) for each in range(200)]]
    return [Fitted([], 1, logits, torch.zeros(200).long(), logits, logits, {})]


def test_the_regression_joins_the_best_method_unless_one_is_clearly_better():
    close = {
        "ce": fitted(range(30), 9),
        "gce": fitted(range(20), 9),
        REGRESSION: fitted(range(1, 22), 1),
    }
    chosen = select(close)
    assert (chosen.name, chosen.tried["gce"]) == (f"gce + {REGRESSION}", 90)
    assert chosen.parts["gce"] == pytest.approx(np.log(9) / 9 / 2, rel=0.03)
    # The regression is surer of itself where it errs, and so spoils the sum.
    close[REGRESSION] = fitted(range(20, 50), 1)
    close[REGRESSION][0].val_logits[50:] *= 0.9
    close["gce"][0].val_logits[20:50] *= 0.01
    assert select(close).name == "gce"


def test_a_stopped_command_goes_on_to_the_same_model(tmp_path, monkeypatch):
    monkeypatch.setattr("dat_bench.training.checkpointer._FIRST_SNAPSHOT_SECONDS", 0)
    options, epochs = {"epochs": 4, "budget": 0.008, "jobs": 1}, []

    def counted(self, value, *field):
        epochs.extend([] if field else [value])
        if len(epochs) == stop and not field:
            raise KeyboardInterrupt

    monkeypatch.setattr(Worker, "report", counted)
    stop = None
    dat_bench.train(DATA, tmp_path / "whole", **options)
    total, stop = len(epochs), len(epochs) + 7
    with pytest.raises(KeyboardInterrupt):
        dat_bench.train(DATA, tmp_path / "m", **options)
    dat_bench.train(DATA, tmp_path / "m", **options)
    assert 0 < len(epochs) - stop < total - 4
    assert np.array_equal(
        *(dat_bench.load_model(tmp_path / e).predict_proba(TEST) for e in ("m", "whole"))
    )
