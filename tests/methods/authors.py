"""Runs a method on the inputs that its authors' code was given.

A fixture names that code in `source`, and holds the inputs and what the code made of them.
"""

import json
from collections import defaultdict
from itertools import cycle, repeat
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import nn

from dat_bench.methods import METHODS, Network
from dat_bench.training.task import TrainingTask

FIXTURES = Path(__file__).parents[1] / "fixtures/authors"


def load(name):
    """Objects become namespaces, and lists become tensors where they are regular."""
    return _converted(json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8")))


def _converted(value):
    if isinstance(value, dict):
        return SimpleNamespace({key: _converted(each) for key, each in value.items()})
    if not isinstance(value, list):
        return value
    try:
        return torch.tensor(value)
    except TypeError, ValueError, RuntimeError:
        return [_converted(each) for each in value]


class Linear(nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = nn.Parameter(weight.clone())

    def forward(self, inputs):
        return inputs @ self.weight


def patterned(module):
    """Irregular weights that need no seed, for a module too large to keep in a fixture."""
    for number, each in enumerate(module.parameters(), 1):
        angles = torch.arange(each.numel()).double().square() + number
        each.data = (angles.sin() / each.shape[-1] ** 0.5).float().view_as(each)
    return module


class FakeTask:
    """Linear networks under plain SGD. `descents` holds each step's loss and gradients.

    Of a fixture it needs `labels`, and `weights`, which successive heads take in turn. It also
    reads `inputs`, the views `weak` and `strong` (or two that alternate), `body`, `batches`,
    `trusted` and `lr`. Without `inputs`, each sample is a row of the identity, so that weights
    are logits.
    """

    virtual_step = TrainingTask.virtual_step

    def __init__(self, fixture, **fields):
        self.fixture, self.labels, self.descents = fixture, fixture.labels, []
        self.inputs = getattr(fixture, "inputs", torch.eye(len(self.labels)))
        self.lr = getattr(fixture, "lr", 0)
        self.num_features, self.num_classes = fixture.weights[0].shape
        self.epochs, self.steps_per_epoch, self.batch_size = 200, 1, len(self.labels)
        self._weights = cycle(fixture.weights)
        self.configured, self.logged = {}, defaultdict(list)
        vars(self).update(fields)

    def network(self):
        body = Linear(self.fixture.body) if hasattr(self.fixture, "body") else nn.Identity()
        return Network(body, self.head())

    def head(self, outputs=None):
        return Linear(next(self._weights))

    def module(self, build):
        return build()

    def batch(self, indices):
        strong = getattr(self.fixture, "strong", self.inputs)
        views = cycle(strong if strong.ndim == 3 else [strong])
        return SimpleNamespace(
            indices=indices,
            inputs=self.inputs[indices],
            labels=self.labels[indices],
            weak_view=lambda: self.fixture.weak[indices],
            strong_view=lambda: next(views)[indices],
        )

    def batches(self, among=None, size=None):
        """The fixture's batches, or else all the samples asked for as one."""
        whole = torch.arange(len(self.labels)) if among is None else among
        return map(self.batch, getattr(self.fixture, "batches", [whole]))

    def stream(self, among=None, size=None):
        return (batch for _ in repeat(None) for batch in self.batches(among))

    @property
    def trusted_labels(self):
        return self.fixture.trusted.labels

    def trusted_stream(self, size=None):
        return repeat(self.fixture.trusted)

    def trusted_logits(self, network):
        return network(self.fixture.trusted.inputs).detach()

    def descend(self, loss, *modules):
        weights = [each for module in modules for each in module.parameters()]
        gradients = torch.autograd.grad(loss, weights)
        self.descents.append(SimpleNamespace(loss=loss.item(), gradients=gradients))
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.data.sub_(self.lr * gradient)
        return loss.detach()

    def logits(self, network, among=None):
        return network(self.inputs if among is None else self.inputs[among]).detach()

    def features(self, network, among=None):
        return self.logits(network.body, among)

    def split(self, order, at):
        return order.tensor_split(at)

    def rehearse(self, method, among, judge=None):
        """The fixture's weights stand for the trained ones."""
        method.start(self)

    def configure(self, module, **fields):
        self.configured[module] = fields

    def log(self, **values):
        for name, value in values.items():
            self.logged[name].append(value.clone() if torch.is_tensor(value) else value)


def started(name, task, **settings):
    """The method, with the fixture's `settings` and then these."""
    method = METHODS[name](**vars(getattr(task.fixture, "settings", SimpleNamespace())) | settings)
    method.start(task)
    return method


def train(method, *epochs):
    """Take the steps of these epochs, and return all the task's descents so far."""
    for epoch in epochs:
        for step in method.steps(int(epoch)):
            step.function(*step.batches)
    return method.task.descents


def pin_blends(monkeypatch, blends):
    """`MixupPairs` gets each blend's `weight` and `order`, and must ask for its `alpha`."""
    weights, orders = iter(blends), iter(blends)

    def beta(first, second, **_):
        blend = next(weights)
        assert first == second == blend.alpha
        return SimpleNamespace(sample=lambda: torch.tensor(blend.weight))

    monkeypatch.setattr("dat_bench.methods.shared.mixing.Beta", beta)
    monkeypatch.setattr(torch, "rand", lambda count, **_: next(orders).order.argsort() / count)


def with_norms(steps):
    """Of a gradient with 50 numbers or more, a fixture holds only the norm."""
    for step in steps:
        step.gradients = [each if each.numel() < 50 else each.norm() for each in step.gradients]
    return steps


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=2e-6)


def assert_same_steps(ours, theirs, factor=1):
    """Our losses and gradients are theirs times `factor`."""
    for our, their in zip(ours, theirs, strict=True):
        assert_same(our.loss, factor * their.loss)
        assert_same(our.gradients, [factor * torch.as_tensor(each) for each in their.gradients])
