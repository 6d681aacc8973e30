"""Text, from the user's file to a model."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import TOPICS, noisy_texts, prepared

import dat_bench
from dat_bench.methods import METHODS, LossMethod, register
from dat_bench.networks.pretrained import pretrained

pytestmark = pytest.mark.usefixtures("no_workers", "own_encoder")
FOREIGN = {name: " ".join(word[::-1] + "ñ" for word in e.split()) for name, e in TOPICS.items()}
FINE_TUNE = {"recipe": "text-fine-tune", "set": {"recipe.lr": 0.003}}


def test_from_a_file_to_predictions(cli):
    noisy_texts(300).to_csv("reviews.csv", index=False)
    noisy_texts(60, seed=1, wrong=0).drop(columns="truth").to_csv("new.csv", index=False)
    audited = cli("audit reviews.csv")
    assert "Features: review (text)." in audited.stderr
    assert "by log loss on held-out given labels" in audited.stderr
    top = pd.read_csv("audit/suspects.csv").head(25)
    assert (noisy_texts(300)["truth"][top["id"]].to_numpy() == top["suggested_label"]).mean() > 0.9
    assert (
        cli("train reviews.csv --corrections audit/suspects.csv --method ce --out m").exit_code == 0
    )
    assert dat_bench.predict("m", "new.csv").attrs["accuracy"] > 90


def test_ngrams_serve_where_the_encoder_does_not_know_the_language(capsys, tmp_path):
    data = noisy_texts(200, topics=FOREIGN)
    [run] = dat_bench.run(datasets=data, methods="ce", seeds=1, out=tmp_path).itertuples()
    assert run.backbone.endswith("ngrams")
    assert run.acc_val > 85
    assert "n-grams, by log loss" in capsys.readouterr().err


def test_ngrams_serve_without_the_extra(monkeypatch, capsys, tmp_path):
    pretrained.cache_clear()
    monkeypatch.setattr("dat_bench.networks.hub.find_spec", lambda _: None)
    dat_bench.train(noisy_texts(60), tmp_path / "m", epochs=1)
    assert "pip install transformers" in capsys.readouterr().err
    assert len(dat_bench.predict(tmp_path / "m", ["rain"])) == 1
    with pytest.raises(dat_bench.UsageError, match="pip install transformers"):
        dat_bench.train(noisy_texts(60), tmp_path / "m", backbone="some/model")


@pytest.mark.parametrize(
    "options", [{}, {"backbone": "ngrams"}, {"set": {"recipe.ngrams": True}}, FINE_TUNE]
)
def test_a_model_needs_no_download_and_uses_the_other_columns(tiny_encoder, tmp_path, options):
    def table(count, seed):
        frame = noisy_texts(count, seed, wrong=0).drop(columns="truth")
        urgent = np.random.default_rng(seed).random(count) < 0.5
        is_food = frame["label"] == "food"
        return frame.assign(
            days=np.where(urgent, 1, 9), label=frame["label"].mask(urgent & is_food, "meal")
        )

    folder, test = shutil.copytree(tiny_encoder, tmp_path / "encoder"), table(80, 1)
    options = {"backbone": str(folder), "method": "ce", "epochs": 15, "test": test} | options
    trained = dat_bench.train(table(300, 0), tmp_path / "m", **options)
    shutil.rmtree(folder)
    found = dat_bench.predict(tmp_path / "m", test)
    assert found.attrs["accuracy"] == trained.test_acc > 88
    odd = pd.DataFrame(
        {"review": [test["review"][0], "", "rain\n" * 9999], "days": test["days"][0]}
    )
    alone = dat_bench.predict(tmp_path / "m", odd)
    assert alone["confidence"][0] == pytest.approx(found["confidence"][0], abs=0.01)
    assert alone["confidence"].notna().all()


def test_a_list_of_strings(tmp_path):
    frame = noisy_texts(100, wrong=0)
    dat_bench.train(
        (frame["review"].tolist(), frame["label"]), tmp_path / "m", backbone="ngrams", method="ce"
    )
    found = dat_bench.predict(tmp_path / "m", ["rain and snow", "the team coach", None])
    assert found["label"][:2].tolist() == ["weather", "sport"]


@pytest.mark.parametrize("options", [{"backbone": "ngrams"}, FINE_TUNE])
def test_every_method_runs_on_text_and_none_as_ce(tmp_path, options):
    grid = {"methods": "all", "seeds": 1, "epochs": 3, "trusted": 8, "precision": "fp32"}
    # So short a run never reaches the usual limit on the logits.
    grid |= options | {"set": {"logitclip.tau": 0.1, **options.get("set", {})}}
    runs = dat_bench.run(datasets=noisy_texts(90), out=tmp_path, quiet=True, **grid)
    assert set(runs["status"]) == {"ok"}
    assert len(runs) == len(METHODS) - 3
    losses = dat_bench.load_curves(tmp_path).groupby("method")["loss"].last()
    assert [*losses.index[losses == losses["ce"]]] == ["ce"]


def test_tune_and_verify(cli):
    noisy_texts(80).to_csv("reviews.csv", index=False)
    flags = "--datasets reviews.csv --methods gce --seeds 1 --epochs 2 --set recipe.ngrams=true"
    assert cli(f"tune {flags} --trials 2").exit_code == cli(f"run {flags} --tuned").exit_code == 0
    assert set(dat_bench.verify("results", quiet=True)["verdict"]) == {"identical"}


@pytest.mark.usefixtures("own_registry")
def test_a_method_for_images_alone_is_refused():
    @register("cut-mix")
    class CutMix(LossMethod):
        images_only = True

    with pytest.raises(dat_bench.UsageError, match="cut-mix needs images"):
        dat_bench.run(datasets=noisy_texts(60), methods="cut-mix", backbone="ngrams")


def test_ngrams_are_fitted_without_the_test_texts():
    train = noisy_texts(60)
    tests = noisy_texts(20, 1), noisy_texts(20, 2, topics=FOREIGN)
    first, second = (prepared(train, backbone="ngrams", test=e).extractor.ngrams() for e in tests)
    assert first.components.equal(second.components)
