"""Train a run, and keep the epoch that is best on noisy validation labels."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..methods import Network
from ..networks.precision import unwrapped
from ..training.batches import Samples
from ..training.scoring import evaluating, finite_logits, mean_logits, networks_called
from ..training.task import fit
from ..training.train_run import Run
from ..utils.errors import UsageError

# Beside the stages of training, in its checkpoint.
_BEST = "the best epoch"


@dataclass(frozen=True)
class Fitted:
    """What one split gives: of a method its networks' weights, or those of a regression."""

    weights: list[dict[str, Tensor]]
    epoch: int
    val_logits: Tensor
    val_labels: Tensor
    test_logits: Tensor
    test_labels: Tensor
    # Stored values to inputs: the same for every split.
    scaling: dict[str, Tensor]

    @classmethod
    def of(
        cls, run: Run, weights: list[dict[str, Tensor]], epoch: int, val: Tensor, test: Tensor
    ) -> Fitted:
        scaling, scorer = run.task.samples.scaling, run.scorer
        scales = {
            "factor": scaling.factor,
            "offset": 0.0 if scaling.offset is None else scaling.offset,
        }
        tensors = {name: torch.as_tensor(each).float().cpu() for name, each in scales.items()}
        return cls(
            weights, epoch, val, scorer.val.labels.cpu(), test, scorer.test.labels.cpu(), tensors
        )


@evaluating()
def predicting_networks(run: Run) -> list[Network]:
    """A model file holds only networks, so the predictors must amount to them."""
    inputs, predictors = run.task.samples.inputs(slice(32)), run.method.predictors()
    networks = networks_called(predictors, inputs)
    expected = mean_logits(predictors, inputs)
    # The mean of the networks' logits, or their sum.
    found = mean_logits(networks, inputs) if networks else expected + 1
    if not any(torch.allclose(found * n, expected, atol=1e-4) for n in (1, len(networks))):
        raise UsageError(
            f"{run.spec.method} cannot be saved: its predictors must be networks, or their sum."
        )
    return networks


def weights_of(network: Network) -> dict[str, Tensor]:
    """Under names that do not depend on the precision."""
    plain = Network(unwrapped(network.body), unwrapped(network.head))
    return {name: each.to("cpu", copy=True) for name, each in plain.state_dict().items()}


def _logits(networks: list[Network], samples: Samples, classes: int) -> Tensor:
    return (
        finite_logits(networks, samples).mean(0).cpu() if len(samples) else torch.zeros(0, classes)
    )


def best_epoch(run: Run, report: Callable[[float], None]) -> Fitted:
    """`run` is started. `report` gets the share that is done."""
    task, scorer = run.task, run.scorer
    snapshots: dict[str, Any] = task.state.snapshots
    for _ in fit(run.method, task):
        epoch, networks = task.epoch + 1, predicting_networks(run)
        val = _logits(networks, scorer.val, task.num_classes)
        # Of equal epochs the later wins: on a small split, early ones tie by luck.
        rank = [int((val.argmax(1) == scorer.val.labels.cpu()).sum()), epoch]
        if rank > snapshots.get(_BEST, {}).get("rank", [0, 0]):
            weights = [*map(weights_of, networks)]
            snapshots[_BEST] = {
                "rank": rank,
                "weights": weights,
                "val": val,
                "at": time.perf_counter(),
            }
        report(epoch / task.epochs)
    best, networks = snapshots[_BEST], predicting_networks(run)
    for network, weights in zip(networks, best["weights"], strict=True):
        Network(unwrapped(network.body), unwrapped(network.head)).load_state_dict(weights)
    test = _logits(networks, scorer.test, task.num_classes)
    return Fitted.of(run, best["weights"], best["rank"][1], best["val"], test)
