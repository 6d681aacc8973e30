"""Everything that only a CUDA device can check."""

import pytest
from helpers import trained

import dat_bench
from dat_bench.conformance.toys import blobs, toy_run
from dat_bench.methods import METHODS
from dat_bench.training.backbones import BACKBONES

pytestmark = pytest.mark.gpu
SCORES = ["acc_last", "acc_val", "acc_oracle"]


@pytest.mark.parametrize("method", sorted(METHODS))
@pytest.mark.parametrize("execution", ["eager", "graph"])
def test_methods_learn(method, execution):
    scores, _ = trained(method, device="cuda", execution=execution, precision="bf16", epochs=8)
    assert max(each["test_acc"] for each in scores) > 80


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_backbones_train_under_replay(backbone, optimizer):
    options = {"backbone": backbone, "optimizer": optimizer, "augment": True, "precision": "bf16"}
    run = toy_run(dataset=blobs(shape=(32, 32, 3)), device="cuda", execution="graph", **options)
    scores = list(run.epochs())
    assert scores[-1]["loss"] < scores[0]["loss"]


@pytest.mark.parametrize("method", ["coteaching", "dat"])
def test_schedules_move_under_replay(method):
    eager, replayed = (
        trained(method, device="cuda", execution=each, epochs=6)[1] for each in ("eager", "graph")
    )
    frozen = trained(method, device="cuda", epochs=6, schedule="constant")[1]
    assert (replayed - eager).norm() < 0.1 * (frozen - eager).norm()


@pytest.mark.parametrize("execution", ["eager", "graph"])
def test_runs_repeat_exactly_however_many_share_a_card(execution, tmp_path):
    grid = {"methods": "ce,dat", "backbone": "small-cnn", "epochs": 3, "noise": "sym:0.4"}
    one, four = (
        dat_bench.run(jobs=jobs, out=tmp_path / str(jobs), execution=execution, seeds=2, **grid)
        for jobs in (1, 4)
    )
    assert (one["status"] == "ok").all()
    assert one["device"].str.startswith("cuda").all()
    assert one[SCORES].equals(four[SCORES])


def test_diagnostics(tmp_path):
    grid = {"methods": "dat", "noise": "sym:0.5", "seeds": 1, "epochs": 10, "out": tmp_path}
    runs = dat_bench.run(divergence=True, features=True, **grid)
    assert runs["acc_last"][0] > 80
    assert runs["divergence"][0] >= 0
