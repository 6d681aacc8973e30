"""Scores on data that the method never holds."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from ..methods import Network, Predictor
from .batches import Samples


class Diverged(ArithmeticError):
    """Training produced numbers that are not finite."""


@contextmanager
def evaluating() -> Iterator[None]:
    """No gradients, and every module that is called is in evaluation mode until the end.

    A method may make networks itself, and reach them through any function. So they are found by
    watching the calls.
    """
    modes: dict[nn.Module, bool] = {}
    thread = threading.get_ident()

    def switch(module: nn.Module, _: object) -> None:
        if module not in modes and threading.get_ident() == thread:
            modes.update({each: each.training for each in module.modules() if each not in modes})
            module.eval()

    try:
        with torch.no_grad(), register_module_forward_pre_hook(switch):
            yield
    finally:
        for module, training in modes.items():
            module.training = training


@evaluating()
def outputs(functions: Sequence[Predictor], samples: Samples) -> Tensor:
    """Each function's output for every sample: (functions, samples, width)."""
    pieces = [torch.stack([each(chunk) for each in functions]) for chunk in samples.chunks()]
    return torch.cat(pieces, dim=1)


@evaluating()
def networks_called(predictors: Sequence[Predictor], inputs: Tensor) -> list[Network]:
    """A predictor may be any function, so the networks behind it are found by watching it."""
    called: dict[Network, None] = {}

    def note(module: nn.Module, _: object) -> None:
        if isinstance(module, Network):
            called[module] = None

    with register_module_forward_pre_hook(note):
        for each in predictors:
            each(inputs)
    return list(called)


def mean_logits(predictors: Sequence[Predictor], inputs: Tensor) -> Tensor:
    return torch.stack([each(inputs) for each in predictors]).mean(0)


def finite_logits(predictors: Sequence[Predictor], samples: Samples) -> Tensor:
    logits = outputs(predictors, samples)
    if not logits.isfinite().all():
        raise Diverged("predictions are not finite")
    return logits


def _hits(predictors: Sequence[Predictor], samples: Samples) -> Tensor:
    """For each sample, the share of the predictors that agree with its label."""
    return (finite_logits(predictors, samples).argmax(2) == samples.labels).double().mean(0).cpu()


def _percent(shares: Tensor) -> float:
    return round(100 * float(shares.mean()), 4)


def accuracy(predictors: Sequence[Predictor], samples: Samples) -> float | None:
    """Percent agreement with the samples' labels, averaged over predictors."""
    return _percent(_hits(predictors, samples)) if len(samples) else None


def accuracies(hits: Tensor, labels: Tensor) -> dict[str, float | None]:
    """On the test set: over all samples, and as the mean over the classes."""
    if not len(labels):
        return {"test_acc": None, "balanced_acc": None}
    hits, counts = hits.double(), labels.bincount()
    recalls = (labels.bincount(hits) / counts)[counts > 0]
    return {"test_acc": _percent(hits), "balanced_acc": _percent(recalls)}


def detection_scores(wrong: NDArray[np.bool_], scores: NDArray[Any]) -> dict[str, float]:
    """How well `scores` single out the wrong labels, in percent, if there are both kinds."""
    if wrong.all() or not wrong.any():
        return {}
    # Not from scikit-learn, whose import would add half to each worker's start.
    thresholds = np.unique(-scores, return_inverse=True)[1]
    hits, misses = (np.bincount(thresholds, each) for each in (wrong, ~wrong))
    found, recall_gained = hits.cumsum(), hits / hits.sum()
    measures = {
        "auroc": (found - hits / 2) @ misses / (hits.sum() * misses.sum()),
        "ap": recall_gained @ (found / (found + misses.cumsum())),
    }
    return {name: round(100 * float(each), 4) for name, each in measures.items()}


def log_odds_against_labels(predictors: Sequence[Predictor], samples: Samples) -> NDArray[Any]:
    """These still rank the samples where a memorising network's probabilities all round to 1."""
    logits, given = finite_logits(predictors, samples).mean(0), samples.labels[:, None]
    others = logits.scatter(1, given, -torch.inf).logsumexp(1)
    return (others - logits.gather(1, given)[:, 0]).cpu().numpy()


@dataclass(frozen=True)
class Scorer:
    test: Samples
    val: Samples
    # Training samples whose given label is wrong, carrying that wrong label.
    mislabelled: Samples

    def __call__(self, predictors: Sequence[Predictor]) -> dict[str, float | None]:
        hits = _hits(predictors, self.test) if len(self.test) else torch.empty(0)
        return accuracies(hits, self.test.labels.cpu()) | {
            "val_acc": accuracy(predictors, self.val),
            "memorised": accuracy(predictors, self.mislabelled),
        }
