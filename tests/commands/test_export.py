"""An exported model gives the same predictions under ONNX Runtime."""

import json
import runpy
import sys

import numpy as np
import onnxruntime
import pytest
from helpers import noisy_table, noisy_texts, saved_backbone

import dat_bench

pytestmark = pytest.mark.usefixtures("no_workers", "cli")
QUICK = {"epochs": 1, "precision": "fp32", "quiet": True}


def exported(data, new, **options):
    """The session, and the probabilities that it should give."""
    dat_bench.train(data, "m", **QUICK | options)
    dat_bench.export("m", "my model.onnx")
    session = onnxruntime.InferenceSession("my model.onnx")
    return session, pytest.approx(dat_bench.load_model("m").predict_proba(new), abs=1e-4)


def test_a_table_with_gaps_categories_and_a_regression():
    data = noisy_table(100)[["a", "site", "b", "c", "label"]]
    data.loc[:9, "b"], data.loc[5:19, "site"] = np.nan, ""
    new = data[:7].assign(
        site=["n", "S", "new", "", "NA", "s", "n"], a=[0, 1e9, np.nan, 1, 2, 3, 4]
    )
    session, expected = exported(data, new, budget=0.0003)
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    inputs = {each: new[about[each]].to_numpy() for each in ("numbers", "categories")}
    assert session.run(None, inputs)[0] == expected
    assert dat_bench.load_model("m").about.regression
    assert about["classes"] == sorted(set(data["label"]))


def test_images_through_a_frozen_model(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(30, 12, 12, 3), dtype=np.uint8)
    options = {
        "frozen": True,
        "backbone": saved_backbone(tmp_path, "test_resnet", 32),
        "method": "ce",
    }
    session, expected = exported((images, np.arange(30) % 2), images[:1], **options)
    assert session.run(None, {"images": images[:1]})[0] == expected


@pytest.mark.usefixtures("own_encoder")
def test_text_with_a_script_that_needs_no_dat_bench(monkeypatch):
    data = noisy_texts(60).assign(stars=np.arange(60) % 5)
    new = data[:3].assign(review=["Rain and snow!", "", "goal " * 99])
    session, expected = exported(data, new, method="ce", set={"recipe.ngrams": True})
    for name in [each for each in sys.modules if each.startswith("dat_bench")]:
        monkeypatch.setitem(sys.modules, name, None)
    inputs = runpy.run_path("my_model_inputs.py")["TextInputs"](session)(new["review"])
    assert session.run(None, inputs | {"numbers": new[["stars"]].to_numpy(float)})[0] == expected
