"""What every method in the registry must do."""

import gc
import types
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import blobs, make_run, trained, weights
from replay import TapeRecorder

from dat_bench.data.dataset import Dataset
from dat_bench.data.noise import Noise
from dat_bench.data.splits import make_split
from dat_bench.methods import METHODS
from dat_bench.methods.settings import declared_settings
from dat_bench.training import setup
from dat_bench.training.graphs import GraphExecutor
from dat_bench.training.loop import train
from dat_bench.training.scoring import Scorer

pytestmark = pytest.mark.parametrize("method", sorted(METHODS))


def test_is_documented_and_its_search_ranges_are_legal(method):
    assert METHODS[method].__doc__
    for name, setting in declared_settings(METHODS[method]).items():
        assert setting.help
        for end in setting.search or ():
            assert METHODS[method](**{name: end}).settings[name] == end


def test_learns_through_noise(method):
    scores, _ = trained(method, epochs=8)
    assert scores[-1]["test_acc"] > 80


def test_repeats_exactly_and_follows_the_seed(method):
    first, again, other = (trained(method, seed=seed, augment=True) for seed in (0, 0, 1))
    assert first[0] == again[0]
    assert torch.equal(first[1], again[1])
    assert not torch.equal(first[1], other[1])


def test_is_paired_with_cross_entropy(method):
    ours, theirs = make_run(method), make_run("ce")
    assert ours.facts == theirs.facts
    assert torch.equal(weights(ours.method.network), weights(theirs.method.network))


@pytest.mark.parametrize(
    "case",
    [
        {"dataset": blobs(classes=2)},
        {"dataset": blobs(shape=(12,))},
        {"dataset": blobs(classes=3, shares=[10 / 11, 1 / 11, 0]), "noise": ("clean",)},
        {"dataset": blobs(count=33), "trusted": 0, "val_fraction": 0},
        {"dataset": blobs(count=16), "trusted": 2},
        {"noise": ("sym", 1.0)},
        {"epochs": 1},
        {"optimizer": "sgd", "lr": 0.01, "schedule": "cosine", "weight_decay": 1e-3},
        {"backbone": "small-cnn", "head": "linear", "precision": "bf16", "normalise": True},
    ],
    ids=[
        "two classes",
        "vectors",
        "imbalance and an empty class",
        "a last batch of one",
        "less than a batch",
        "every label wrong",
        "one epoch",
        "sgd",
        "bfloat16",
    ],
)
def test_survives(method, case):
    if case.get("trusted") == 0 and "trusted" in METHODS[method]().privileges():
        case = case | {"dataset": blobs(count=37), "trusted": 4}
    run = make_run(method, **case)
    before = weights(run.method.network)
    assert len(list(train(run))) == run.task.epochs
    assert weights(run.task.modules).isfinite().all()
    assert not torch.equal(weights(run.method.network), before)


def test_replayed_steps_equal_eager_ones_while_schedules_move(method):
    # Five epochs cross the fall of the learning rate and beta1, and any ramp.
    options = {"epochs": 5, "augment": True, "batch_size": 16}
    recorder = TapeRecorder()
    replayed = trained(method, executor=GraphExecutor(recorder), **options)
    eager = trained(method, **options)
    assert recorder.replays > 10
    assert replayed[0] == eager[0]
    assert torch.equal(replayed[1], eager[1])


def reachable(root):
    """Every object that `root` holds, short of code and its globals."""
    seen, todo = {}, [root]
    while todo:
        item = todo.pop()
        if id(item) in seen or isinstance(item, type | types.ModuleType):
            continue
        seen[id(item)] = item
        if isinstance(item, types.FunctionType):
            todo += [cell.cell_contents for cell in item.__closure__ or ()]
        else:
            todo += gc.get_referents(item)
    return list(seen.values())


def test_holds_no_true_label_and_no_test_sample(method):
    dataset = blobs()
    run = make_run(method, dataset=dataset)
    list(train(run))
    held = reachable(run.method)
    assert any(each is run.task.labels for each in held)  # The search does reach the data.
    assert not any(isinstance(each, Dataset | Scorer | setup.Run | Noise) for each in held)

    arrays = [each.detach().numpy() for each in held if isinstance(each, torch.Tensor)]
    arrays += [each for each in held if isinstance(each, np.ndarray)]
    secrets = [dataset.train_labels, dataset.test_inputs, dataset.test_labels, run.true_labels]
    for array in arrays:
        for secret in secrets:
            assert not np.shares_memory(array, secret)
            assert not np.array_equal(array, secret)


def test_true_labels_and_test_data_change_no_weight(method, monkeypatch):
    honest = blobs()
    noise = Noise("sym", 0.3)
    given, rate = noise.corrupt(honest, 0), noise.transition(honest)
    split = make_split(honest.train_labels, 0, None, 0.1, 20)
    monkeypatch.setattr(Noise, "corrupt", lambda *_: given)
    monkeypatch.setattr(Noise, "transition", lambda *_: rate)
    monkeypatch.setattr(setup, "make_split", lambda *_: split)

    other = blobs(seed=1)
    other.train_labels[split.trusted] = honest.train_labels[split.trusted]
    scrambled = replace(other, train_inputs=honest.train_inputs)
    assert torch.equal(trained(method, dataset=honest)[1], trained(method, dataset=scrambled)[1])


def test_is_told_only_what_it_declares(method):
    run = make_run(method)
    asks = {"noise_rate": lambda: run.task.noise_rate, "trusted": run.task.trusted_stream}
    for privilege, ask in asks.items():
        if privilege in run.method.privileges():
            assert ask() is not None
        else:
            with pytest.raises(PermissionError, match=privilege):
                ask()
