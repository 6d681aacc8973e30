"""What is measured on a trained model on request: Theorem 1's terms, and a map of its features."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ..data.dataset import Integers
from ..utils.hashing import random_stream
from .batches import Samples
from .divergence import estimate_divergence
from .scoring import accuracy, outputs

if TYPE_CHECKING:
    from .train_run import Run

_DIVERGENCE_SAMPLES = 10_000
_MAPPED_TRAIN, _MAPPED_TEST = 800, 400


def vc_term(samples: int, dimension: int, delta: float = 0.05) -> float:
    """The square root in Theorem 1's λ."""
    # Sauer's bound holds from m = d on; below it, all 2^m labellings are possible.
    growth = (
        dimension * math.log(2 * math.e * samples / dimension)
        if samples >= dimension
        else 2 * samples * math.log(2)
    )
    return math.sqrt(4 / samples * (growth + math.log(4 / delta)))


def _some_features(run: Run, samples: Samples, most: int) -> tuple[Tensor, Integers]:
    picked = random_stream(run.spec.seed, "diagnostics").permutation(len(samples))[:most]
    some = samples[torch.from_numpy(picked)]
    return outputs([run.method.network.body], some)[0].cpu(), picked


def divergence_terms(run: Run) -> dict[str, Any]:
    seen, unseen = (
        _some_features(run, each, _DIVERGENCE_SAMPLES)[0]
        for each in (run.task.samples, run.scorer.test)
    )
    network = run.method.network
    estimate = estimate_divergence(seen, unseen, network.head, run.spec.seed)
    terms = {
        "divergence": estimate.h,
        "divergence_hh": estimate.hh,
        "risk_noisy": 1 - (accuracy([network], run.task.samples) or 0) / 100,
        "risk_clean": 1 - (accuracy([network], run.scorer.test) or 0) / 100,
        # Either head can be any linear classifier, so its VC dimension is at least this.
        "vc_term": vc_term(len(run.task.samples), seen.shape[1] + 1),
    }
    return {name: round(value, 5) for name, value in terms.items()}


def feature_map(run: Run) -> dict[str, Any]:
    """Training and test features in one t-SNE plane. One seed picks the same samples."""
    from sklearn.manifold import TSNE  # A second to import; most runs skip it.

    train, in_train = _some_features(run, run.task.samples, _MAPPED_TRAIN)
    test, in_test = _some_features(run, run.scorer.test, _MAPPED_TEST)
    features = torch.cat([train, test]).numpy()
    embed = TSNE(perplexity=min(30, len(features) / 4), random_state=0, max_iter=500)
    x, y = embed.fit_transform(features).astype(float).round(2).T
    true = run.true_labels[in_train]
    wrong = run.task.samples.labels.cpu().numpy()[in_train] != true
    return {
        "x": x.tolist(),
        "y": y.tolist(),
        "true_label": [*true.tolist(), *run.scorer.test.labels.cpu().numpy()[in_test].tolist()],
        "role": np.where(wrong, "wrong", "right").tolist() + ["test"] * len(test),
    }


DIAGNOSTICS: dict[str, Callable[[Run], dict[str, Any]]] = {
    "divergence": divergence_terms,
    "features": feature_map,
}
