"""The conformance suite over the whole registry, and proof that it can fail."""

import numpy as np
import pytest
import torch

from dat_bench.conformance.checks import CHECKS, Nonconforming
from dat_bench.conformance.toys import toy_run
from dat_bench.methods import METHODS
from dat_bench.training.train_run import Run


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("method", sorted(METHODS))
def test_conforms(method, check):
    assert CHECKS[check](method) is None


@pytest.mark.parametrize("method", sorted(METHODS))
def test_is_told_only_what_it_declares(method):
    run = toy_run(method, epochs=1)
    asks = {
        "noise_rate": lambda: run.task.noise_rate,
        "transition": lambda: run.task.transition,
        "trusted": run.task.trusted_stream,
    }
    trusted = [lambda: run.task.trusted_labels, lambda: run.task.trusted_logits(run.method.network)]
    for privilege, ask in [*asks.items(), *(("trusted", each) for each in trusted)]:
        if privilege in run.method.privileges():
            assert ask() is not None
        else:
            with pytest.raises(PermissionError, match=privilege):
                ask()


class Unseeded(METHODS["ce"]):
    def loss(self, logits, labels):
        return super().loss(logits + np.random.default_rng().random() * logits, labels)


class CountsInPython(METHODS["ce"]):
    calls = 0

    def loss(self, logits, labels):
        self.calls += 1
        return super().loss(logits, labels) / self.calls


class ReadsBack(METHODS["ce"]):
    def loss(self, logits, labels):
        return super().loss(logits, labels) / logits.std().item()


class Unlearns(METHODS["ce"]):
    def loss(self, logits, labels):
        return -super().loss(logits, labels)


@pytest.mark.parametrize(
    ("faulty", "check", "message"),
    [
        (Unseeded, "repeats exactly, and follows the seed", "two results"),
        (CountsInPython, "can be replayed as a graph", "differ"),
        (ReadsBack, "can be replayed as a graph", "waits for the device"),
        (Unlearns, "learns through noise", "reached only"),
    ],
)
def test_a_faulty_method_is_caught(faulty, check, message, monkeypatch):
    monkeypatch.setitem(METHODS, "faulty", faulty)
    with pytest.raises((Nonconforming, RuntimeError), match=message):
        CHECKS[check]("faulty")


@pytest.mark.parametrize(
    "check", ["holds no true label and no test sample", "is unmoved by true labels and test data"]
)
def test_a_leak_in_the_engine_would_be_caught(check, monkeypatch):
    start = Run.start

    def leaky_start(run):
        run.task.labels[:5] = torch.from_numpy(run.true_labels[:5])
        run.task.leak = run.scorer.test.stored
        return start(run)

    monkeypatch.setattr(Run, "start", leaky_start)
    with pytest.raises(Nonconforming):
        CHECKS[check]("ce")
