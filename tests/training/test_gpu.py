"""Everything that only a CUDA device can check."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import EXAMPLES, outcomes, saved_backbone, started, trained

import dat_bench
from dat_bench.conformance.toys import blobs, toy_run
from dat_bench.execution.fork_server import ENVIRONMENT
from dat_bench.execution.worker import open_gpu
from dat_bench.methods import METHODS
from dat_bench.networks.backbones import BACKBONES

pytestmark = pytest.mark.gpu
SCORES = ["acc_last", "acc_val", "acc_oracle"]


@pytest.fixture(autouse=True)
def _as_in_a_worker(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ENVIRONMENT["CUBLAS_WORKSPACE_CONFIG"])
    open_gpu(torch.device("cuda:0"))
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("method", sorted(METHODS))
def test_methods_learn_and_replay_gives_the_very_same_weights(method):
    for package in METHODS[method].requires:
        pytest.importorskip(package)
    start = partial(trained, method, device="cuda", precision="bf16")
    assert max(each["test_acc"] for each in start(execution="graph", epochs=8)[0]) > 80
    eager, replayed = (start(execution=e, epochs=4, augment=True) for e in ("eager", "graph"))
    assert eager[0] == replayed[0]
    assert torch.equal(eager[1], replayed[1])


def flat_colours():
    """Unlike a pattern of random pixels, a colour is still there after a crop and a flip."""
    dots = blobs(shape=(1, 1, 3))
    train, test = (np.tile(e, (1, 32, 32, 1)) for e in (dots.train_inputs, dots.test_inputs))
    return replace(dots, train_inputs=train, test_inputs=test)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize(("optimizer", "lr"), [("adam", 0.001), ("sgd", 0.01), ("muon", 0.001)])
def test_backbones_train_under_replay(backbone, optimizer, lr):
    options = {"backbone": backbone, "optimizer": optimizer, "lr": lr, "precision": "bf16"}
    scores, _ = trained(
        dataset=flat_colours(), device="cuda", execution="graph", augment=True, **options
    )
    assert scores[-1]["loss"] < 1.3  # Guessing among four classes gives 1.39.


@pytest.mark.parametrize("method", ["ce", "dat"])
def test_muon_gives_the_very_same_weights_under_replay(method):
    options = {"backbone": "whitened-cnn", "optimizer": "muon", "precision": "bf16"}
    start = partial(trained, method, dataset=blobs(shape=(32, 32, 3)), device="cuda", **options)
    assert torch.equal(start(execution="eager")[1], start(execution="graph")[1])


@pytest.mark.parametrize("method", EXAMPLES)
def test_the_contracts_wider_parts_can_be_replayed(method, examples):
    options = {"device": "cuda", "precision": "bf16"}
    eager, replayed = (trained(method, execution=each, **options) for each in ("eager", "graph"))
    assert eager[0] == replayed[0]


@pytest.mark.parametrize("execution", ["eager", "graph"])
def test_runs_repeat_exactly_however_many_share_a_gpu(execution, tmp_path):
    grid = {"methods": "ce,dat", "backbone": "small-cnn", "epochs": 3, "noise": "sym:0.4"}
    one, four = (
        dat_bench.run(jobs=jobs, out=tmp_path / str(jobs), execution=execution, seeds=2, **grid)
        for jobs in (1, 4)
    )
    assert (one["status"] == "ok").all()
    assert one["device"].str.startswith("cuda").all()
    assert one[SCORES].equals(four[SCORES])


def test_a_fine_tuned_transformer_repeats_exactly(tmp_path):
    backbone = saved_backbone(tmp_path, "vit_tiny_patch16_224", 224)
    grid = {"backbone": backbone, "image_size": 384, "methods": "ce", "noise": "clean"}
    for out in "ab":
        runs = dat_bench.run(out=tmp_path / out, seeds=1, epochs=2, subset=300, **grid)
    assert runs["status"].tolist() == ["ok"]
    assert outcomes(tmp_path / "a") == outcomes(tmp_path / "b")


def test_scoring_enlarged_images_takes_little_memory(tmp_path):
    backbone, dataset = saved_backbone(tmp_path, "resnet50", 224), blobs(4, 2000, (32, 32, 3))
    run = toy_run(dataset=dataset, device="cuda", backbone=backbone, precision="bf16")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    run.detection()
    assert torch.cuda.max_memory_allocated() - before < 1e9


FAULTS = """
from pathlib import Path
import torch
import torch.nn.functional as F
from dat_bench.methods import METHODS, register

@register("out-of-range")
class OutOfRange(METHODS["ce"]):
    def loss(self, logits, labels):
        if not Path("fault").exists():
            Path("fault").touch()
            labels = labels + 1000
        return super().loss(logits, labels)

@register("unrepeatable")
class Unrepeatable(METHODS["ce"]):
    def loss(self, logits, labels):
        return super().loss(F.adaptive_avg_pool2d(logits[:, None, None], (1, 10))[:, 0, 0], labels)

@register("insatiable")
class Insatiable(METHODS["ce"]):
    def setup(self):
        torch.empty(2**42, device="cuda")
"""


@pytest.mark.parametrize(
    ("method", "seeds", "failed", "words"),
    [
        ("out-of-range", 4, 1, "CUDA error"),
        ("unrepeatable", 1, 0, "will not repeat exactly"),
        ("insatiable", 1, 1, "to itself; lower recipe.batch_size"),
    ],
)
def test_real_faults_touch_one_run(tmp_path, method, seeds, failed, words):
    (tmp_path / "faults.py").write_text(FAULTS)
    flags = f"--methods {method} --seeds {seeds} --noise clean --epochs 2 --jobs 1"
    assert words in started(f"run --plugin faults.py {flags}", tmp_path).communicate()[1]
    assert (pd.read_csv(tmp_path / "results/runs.csv")["status"] == "failed").sum() == failed


def test_diagnostics(tmp_path):
    grid = {"methods": "dat", "noise": "sym:0.5", "seeds": 1, "out": tmp_path}
    runs = dat_bench.run(divergence=True, features=True, **grid)
    assert (runs["execution"][0], runs["acc_last"][0] > 80) == ("graph", True)
    assert runs["divergence"][0] >= 0
