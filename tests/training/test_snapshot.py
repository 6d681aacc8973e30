"""Whatever state a method's author keeps, a checkpoint brings it back with no code of theirs."""

import copy
import random
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch
from helpers import FIXTURES

from dat_bench.conformance.checks import CHECKS, Nonconforming
from dat_bench.conformance.toys import blobs, epochs, finish, toy_run
from dat_bench.methods import METHODS
from dat_bench.results.checkpoints import DamagedCheckpoint, decode, encode
from dat_bench.training.snapshot import Unresumable
from dat_bench.training.state import TrainingState

RESUMES = CHECKS["resumes exactly from any epoch"]


@dataclass
class Meter:
    total: float = 0


class KeepsEverything(METHODS["ce"]):
    def setup(self):
        self.recent, self.counts, self.by_epoch = deque(maxlen=2), Counter(), defaultdict(list)
        self.meter, self.array = Meter(), np.zeros(3)
        self.generators = np.random.default_rng(1), random.Random(1), torch.Generator()
        self.targets = self.task.labels
        whole = torch.zeros(2, 4)
        self.view, self.read = whole[0], lambda: whole.sum()
        self.scale = torch.nn.Parameter(torch.ones(()))
        self.optimiser = torch.optim.Adam([self.scale], lr=0.1)
        self.stage, self.teacher = self.early, None

    def early(self):
        return 1

    def late(self):
        return 2

    def steps(self, epoch):
        if epoch == 1:
            self.stage, self.teacher = self.late, copy.deepcopy(self.network)
            self.second, self.targets = self.task.network(), self.targets.roll(1)
        numpy, python, torchs = self.generators
        self.recent.append(numpy.random() + python.random() + torch.rand((), generator=torchs))
        self.counts[epoch % 2] += 1
        self.by_epoch["seen"].append(np.float32(epoch))
        self.meter.total += 1
        self.array[epoch % 3] += 1
        self.view += 1
        self.optimiser.zero_grad()
        self.scale.square().backward()
        self.optimiser.step()
        parts = [
            *self.recent,
            self.counts[0],
            *self.by_epoch["seen"],
            self.meter.total,
            self.read(),
        ]
        self.weight = float(sum(parts) + self.array[0] + self.stage() + self.scale.item())
        yield from super().steps(epoch)

    def step(self, batch):
        loss = self.loss(self.network(batch.inputs) / self.weight, self.targets[batch.indices])
        loss = loss + self.loss(self.network(batch.inputs), batch.labels)
        if self.teacher is None:
            return self.task.descend(loss.mean(), self.network)
        drift = self.second(batch.inputs) - self.teacher(batch.inputs).detach()
        return self.task.descend(loss.mean() + drift.square().mean(), self.network, self.second)


class KeepsAnIterator(METHODS["ce"]):
    def setup(self):
        self.endless = self.task.stream()


class HidesItsState(METHODS["ce"]):
    def setup(self):
        epochs = []
        self.count = lambda: epochs.append(1) or len(epochs)

    def steps(self, epoch):
        self.weight = self.count()
        yield from super().steps(epoch)

    def loss(self, logits, labels):
        return super().loss(logits / self.weight, labels)


def test_state_of_many_kinds_resumes(monkeypatch):
    monkeypatch.setitem(METHODS, "mine", KeepsEverything)
    assert RESUMES("mine") is None


@pytest.mark.parametrize(
    ("method", "message"),
    [(KeepsAnIterator, "self.endless cannot be restored"), (HidesItsState, "ends elsewhere")],
)
def test_state_that_cannot_be_saved_fails_the_check(monkeypatch, method, message):
    monkeypatch.setitem(METHODS, "mine", method)
    with pytest.raises((Unresumable, Nonconforming), match=message):
        RESUMES("mine")


def test_finished_rehearsals_are_not_trained_again(monkeypatch):
    state = TrainingState(due=0, spacing=0)
    toy_run("confident-learning", state=state)
    monkeypatch.setattr(METHODS["ce"], "step", lambda *_: pytest.fail("it trained"))
    assert toy_run("confident-learning", state=state).task.rehearsals == 5


def test_a_checkpoint_of_format_1_resumes():
    saved = decode((FIXTURES / "checkpoint-1.pt").read_bytes())
    tiny = {"backbone": "plain-mlp", "head": "linear", "dataset": blobs(shape=(3,))}
    scores, resumed = finish(toy_run("elr", state=TrainingState(saved["entries"]), **tiny))
    assert len(scores) == 1
    assert torch.allclose(resumed, finish(toy_run("elr", **tiny))[1], atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["dat", "dividemix", "forward", "sop-plus"])
@pytest.mark.parametrize("execution", ["eager", "graph"])
def test_a_run_on_a_gpu_resumes(method, execution):
    start = partial(toy_run, method, device="cuda", augment=True, execution=execution)
    state = TrainingState(due=0, spacing=0)
    training = epochs(start(state=state))
    next(training), next(training)
    saved = decode(encode({"entries": state.snapshots}))["entries"]
    resumed = finish(start(state=TrainingState(saved)))[1]
    assert torch.allclose(resumed, finish(start())[1], atol=1e-5)


def test_any_damage_is_noticed():
    whole = encode({"entries": {"a": torch.ones(100)}})
    for damaged in (b"", whole[:-1], whole[:600] + b"x" + whole[601:]):
        with pytest.raises(DamagedCheckpoint):
            decode(damaged)
