"""DAT's beta, set from the noisy labels as it trains. This rule is ours, not the paper's.

docs/dat.md explains each term, and how its constant was chosen.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..contract import Task

_HELD_SHARE, _MOST_MEASURED = 0.1, 2000
# Shares of the run: beta sets in over the first, and the held-back samples train after the second.
_RAMP, RELEASE = 0.1, 0.7
_GAIN, _HEAD_START, _HARMLESS, _FADE = 40, 0.015, 0.75, 0.9
_CLOSE_RIVAL, _CLOSEST_RIVAL = 0.25, 0.8
_FLOOR, _TOO_HARD = 10, 0.17
_LARGEST = 60


def hold_back(task: Task, samples: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The samples to hold back, those to train on, and a part of the latter to measure."""
    order = samples[torch.randperm(len(samples), device=samples.device)]
    held, trained = task.split(order, [min(math.ceil(_HELD_SHARE * len(order)), _MOST_MEASURED)])
    # A group may be large, and the agreement takes memory by the square of its samples.
    return held[: 2 * _MOST_MEASURED], trained, trained[:_MOST_MEASURED]


class Agreement(NamedTuple):
    """Shares of predictions that equal the given label."""

    seen: float
    held: float
    # On the more confident half of the held-back samples: the first choice, and the second.
    sure: float
    rival: float


def agreement(seen: Tensor, seen_labels: Tensor, held: Tensor, held_labels: Tensor) -> Agreement:
    """From the logits of samples that the network trains on, and of those held back."""
    top, choices = held.topk(2)
    sure = _confident_half(top[:, 0] - top[:, 1], choices[:, 0])
    hits = choices == held_labels[:, None]
    each_hit = (seen.argmax(1) == seen_labels, hits[:, 0], hits[sure, 0], hits[sure, 1])
    return Agreement(*torch.stack([each.double().mean() for each in each_hit]).tolist())


def _confident_half(margins: Tensor, guesses: Tensor) -> Tensor:
    """Within each predicted class, or the easy classes would fill it."""
    alike = guesses[:, None] == guesses
    return 2 * (alike & (margins[:, None] < margins)).sum(1) < alike.sum(1)


class _MovingAverage:
    def __init__(self, decay: float) -> None:
        self.decay, self.weight, self.sums = decay, 0.0, [0.0] * len(Agreement._fields)

    def add(self, now: Agreement) -> list[float]:
        self.weight = self.decay * self.weight + 1
        self.sums = [self.decay * old + new for old, new in zip(self.sums, now, strict=True)]
        return [each / self.weight for each in self.sums]


class AutoBeta:
    def __init__(self) -> None:
        self.recent, self.lasting = _MovingAverage(0.5), _MovingAverage(0.9)
        self.excess = 0.0

    def update(self, now: Agreement, progress: float) -> float:
        """The beta to train with, once `progress` of the run is done."""
        seen, held, sure, rival = self.recent.add(now)
        # Hard samples leave a gap even when every label is right, and `sure - held` measures it.
        excess = seen - held + _HEAD_START - _HARMLESS * max(sure - held, 0)
        # A label once memorised stays so. Hence beta rises at once, and falls slowly.
        self.excess = max(excess, _FADE * self.excess)
        # The closer one wrong label comes to outvoting the right one, the harder it pulls.
        closeness = min(rival / sure if sure else 1, _CLOSEST_RIVAL)
        gain = _GAIN * (1 + (closeness / _CLOSE_RIVAL) ** 3)
        beta = max(gain * self.excess, self._floor(now))
        return min(beta, _LARGEST) * min(1, progress / _RAMP)

    def _floor(self, now: Agreement) -> float:
        """On easy data, wrong labels do harm before any gap shows, and beta does none."""
        _, held, sure, _ = self.lasting.add(now)
        hardness = max(sure - held, 0) / sure if sure else 1
        return _FLOOR * (1 - sure) * max(1 - hardness / _TOO_HARD, 0)
