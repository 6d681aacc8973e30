"""The checks. Each takes a method's name, and raises if the method breaks the contract."""

import gc
import types
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ..data.dataset import Dataset
from ..data.labelling import Labelling, draw_labelling
from ..data.noise import Noise
from ..methods import METHODS
from ..methods.settings import declared_settings
from ..results.checkpoints import decode, encode
from ..training.executors import GraphExecutor
from ..training.scoring import Scorer
from ..training.state import MAIN, TrainingState
from ..training.train_run import Run
from .tape import TapeRecorder
from .toys import blobs, finish, toy_noise, toy_run, weights


class Nonconforming(AssertionError):
    """The method breaks the contract."""


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Nonconforming(otherwise)


def _documented(method: str) -> None:
    _require(METHODS[method].__doc__, "it has no docstring")
    for name, setting in declared_settings(METHODS[method]).items():
        for end in setting.search or ():
            METHODS[method](**{name: end})


def _learns(method: str) -> None:
    run = toy_run(method, epochs=8)
    scores, _ = finish(run)
    run.detection()  # It raises if `label_scores` gives the wrong thing.
    best = max(each["test_acc"] for each in scores)
    _require(best > 80, f"it reached only {best:.0f}% on four easy classes")


def _repeats(method: str) -> None:
    first, again, other = (finish(toy_run(method, seed=s, augment=True))[1] for s in (0, 0, 1))
    _require(torch.equal(first, again), "one seed gave two results; draw random numbers from torch")
    _require(not torch.equal(first, other), "two seeds gave one result")


def _paired(method: str) -> None:
    ours, theirs = (weights(toy_run(each).method.network) for each in (method, "ce"))
    _require(torch.equal(ours, theirs), "its first network does not start as CE's does")


def _survives(method: str, data: dict[str, Any] | None = None, **changes: Any) -> None:
    dataset = blobs(**data or {})
    if METHODS[method].images_only and len(dataset.input_shape) == 1:
        return
    run = toy_run(method, dataset=dataset, **changes)
    before = weights(run.task.modules)
    _, after = finish(run)
    _require(after.isfinite().all(), "its weights are not finite")
    _require(not torch.equal(before, after), "it took no step")


def _replays(method: str) -> None:
    if not METHODS[method].recordable:
        return
    # Five epochs cross the fall of the learning rate and beta1, warm-ups and ramps.
    start = partial(toy_run, method, epochs=5, augment=True)
    _, eager = finish(start())
    run = start()
    run.task.executor = GraphExecutor(TapeRecorder())
    _require(
        torch.equal(finish(run)[1], eager),
        "replayed steps differ: a step must keep its state in tensors, and change them in place",
    )


def _resumes(method: str) -> None:
    def run_from(entries: dict[str, Any]) -> Run:
        return toy_run(
            method, epochs=5, augment=True, state=TrainingState(entries, due=0, spacing=0)
        )

    log = _Logged()
    scores, expected = finish(run_from(log))
    # After every epoch of its own, and at three points in the stages before them.
    early = [each for each in log.history if MAIN not in each]
    moments = early[:: len(early) // 3 + 1] + log.history[len(early) :]
    for entries in moments:
        done = entries.get(MAIN, {}).get("epochs", 0)
        rest, found = finish(run_from(decode(encode({"entries": entries}))["entries"]))
        _require(
            torch.equal(found, expected) and rest == scores[done:],
            f"resumed after epoch {done}, it ends elsewhere: keep all state in its attributes",
        )


class _Logged(dict[str, Any]):
    """A run's snapshots, as they stood after each change."""

    def __init__(self) -> None:
        super().__init__()
        self.history: list[dict[str, Any]] = []

    def __setitem__(self, stage: str, entry: Any) -> None:
        super().__setitem__(stage, entry)
        self.history.append(dict(self))


def _reachable(root: object) -> list[Any]:
    """Every object that `root` holds, short of code and its globals."""
    seen: dict[int, Any] = {}
    todo = [root]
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


def _holds_no_secret(method: str) -> None:
    dataset = blobs()
    run = toy_run(method, dataset=dataset)
    finish(run)
    held = _reachable(run.method)
    _require(any(each is run.task.labels for each in held), "it does not hold its task")
    forbidden = Dataset | Labelling | Noise | Run | Scorer
    _require(not any(isinstance(each, forbidden) for each in held), "it holds the benchmark's data")
    arrays = [each.detach().numpy() for each in held if isinstance(each, torch.Tensor)]
    arrays += [each for each in held if isinstance(each, np.ndarray)]
    for secret in (dataset.train_labels, dataset.test_inputs, dataset.test_labels, run.true_labels):
        leaked = (np.shares_memory(each, secret) for each in arrays)
        _require(not any(leaked), "it holds true labels or test data")


def _ignores_the_truth(method: str) -> None:
    honest, other = blobs(), blobs(seed=1)
    run = toy_run(method, dataset=honest)
    labelling = draw_labelling(run.spec, honest, toy_noise(honest))
    _, expected = finish(run)
    trusted = labelling.split.trusted
    other.train_labels[trusted] = honest.train_labels[trusted]
    scrambled = replace(other, train_inputs=honest.train_inputs, votes=honest.votes)
    _, found = finish(toy_run(method, dataset=scrambled, labelling=labelling))
    _require(torch.equal(found, expected), "other true labels and test data changed its weights")


_HARD_CASES: dict[str, dict[str, Any]] = {
    "two classes": {"data": {"classes": 2}},
    "vectors": {"data": {"shape": (12,)}, "augment": True},
    "clean labels": {"noise": "clean"},
    "10:1 imbalance": {"data": {"classes": 2, "shares": [10 / 11, 1 / 11]}, "noise": "sym:0.1"},
    "a class with no samples": {"data": {"shares": [0.4, 0, 0.3, 0.3]}, "noise": "clean"},
    "a last batch of one": {"data": {"count": 37}, "trusted": 4, "val_fraction": 0},
    "less than a batch": {"data": {"count": 14}, "trusted": 2},
    "every label wrong": {"noise": "sym:1"},
    "one epoch": {"epochs": 1},
    "SGD": {"optimizer": "sgd", "lr": 0.01, "schedule": "cosine", "weight_decay": 1e-3},
    "colour images in bfloat16": {
        "data": {"shape": (8, 12, 3)},
        "backbone": "small-cnn",
        "head": "linear",
        "precision": "bf16",
        "normalise": True,
    },
}

CHECKS: dict[str, Callable[[str], None]] = {
    "is documented, with legal search ranges": _documented,
    "learns through noise": _learns,
    "repeats exactly, and follows the seed": _repeats,
    "is paired with CE": _paired,
    "holds no true label and no test sample": _holds_no_secret,
    "is unmoved by true labels and test data": _ignores_the_truth,
    "can be replayed as a graph": _replays,
    "resumes exactly from any epoch": _resumes,
    **{f"survives {name}": partial(_survives, **case) for name, case in _HARD_CASES.items()},
}
