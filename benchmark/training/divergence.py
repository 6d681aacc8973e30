"""Estimates of DAT's h△H-divergence, and of the H△H-divergence, between two sets of features."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ..utils.errors import UsageError

SMALLEST_SAMPLE = 8
_RESTARTS, _STEPS, _CHECK_EVERY, _BATCH, _LR = 3, 200, 20, 256, 0.03


@dataclass(frozen=True)
class Divergence:
    """Both lie in [0, 2]. They are estimates from below, up to sampling error."""

    h: float  # Definition 1: h is fixed, and one head is searched.
    hh: float  # Definition 2: both heads are searched, and the sign is free.


@dataclass(frozen=True)
class _Sample:
    """Features from both distributions, stacked, so that BatchNorm treats them alike."""

    features: Tensor
    h_says: Tensor  # One-hot.
    # +1/n on each of n unseen rows, -1/m on each of m seen rows: a sum is Pr_c - Pr_rho.
    weights: Tensor

    def draw(self) -> _Sample:
        rows = torch.multinomial(self.weights.abs(), 2 * _BATCH, replacement=True)
        return _Sample(self.features[rows], self.h_says[rows], self.weights[rows].sign() / _BATCH)

    def votes(self, heads: nn.ModuleList) -> list[Tensor]:
        """Two sets of class probabilities. A lone head is paired with h."""
        return [*(head(self.features).softmax(1) for head in heads), self.h_says][:2]

    @torch.no_grad()
    def gap(self, heads: nn.ModuleList) -> float:
        first, second = self.votes(heads.eval())
        return float(self.weights @ (first.argmax(1) != second.argmax(1)).float())


def estimate_divergence(
    seen: ArrayLike, unseen: ArrayLike, head: nn.Module, seed: int = 0
) -> Divergence:
    """Compare the (n, d) features of trained-on samples with those of unseen ones.

    `head` is h, from features to logits; H is every head of its shape. Heads are fitted and
    chosen on half of each sample, and scored on the other half.
    """
    samples = [torch.tensor(np.asarray(each), dtype=torch.float32) for each in (seen, unseen)]
    _check(samples)
    h = copy.deepcopy(head).to("cpu", torch.float32).eval()
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        fit, choose, score = _three_parts(samples, h)

        def best(candidates: Iterable[nn.ModuleList], sign: int) -> nn.ModuleList:
            return max(candidates, key=lambda heads: sign * choose.gap(heads))

        adversary = best(_search(h, 1, fit, +1), +1)
        # Two equal heads have a gap of 0, so neither supremum is below it.
        one_head = max(0.0, 2 * score.gap(adversary))
        # That pair is one of those that Definition 2 searches, and a good place to start from.
        freed = _climb(copy.deepcopy(nn.ModuleList([*adversary, h])), fit, +1, _LR / 10, 0)
        above = score.gap(best(chain(freed, _search(h, 2, fit, +1)), +1))
        below = score.gap(best(_search(h, 2, fit, -1), -1))
        return Divergence(one_head, max(one_head, 2 * above, -2 * below))


def _check(samples: list[Tensor]) -> None:
    seen, unseen = samples
    if seen.ndim != 2 or seen.shape[1:] != unseen.shape[1:]:
        raise UsageError(
            f"Features must be two (n, d) arrays with one d, not {tuple(seen.shape)} and "
            f"{tuple(unseen.shape)}."
        )
    if min(len(seen), len(unseen)) < SMALLEST_SAMPLE:
        raise UsageError(f"Each set of features needs at least {SMALLEST_SAMPLE} rows.")
    if not all(each.isfinite().all() for each in samples):
        raise UsageError("The features contain NaN or infinity.")


@torch.no_grad()
def _three_parts(samples: list[Tensor], h: nn.Module) -> list[_Sample]:
    """Three eighths to fit on, one to choose on, and a half to score on."""
    seen, unseen = (
        each[torch.randperm(len(each))].tensor_split([3 * len(each) // 8, len(each) // 2])
        for each in samples
    )
    parts = []
    for rho, c in zip(seen, unseen, strict=True):
        features = torch.cat([rho, c])
        logits = h(features)
        h_says = nn.functional.one_hot(logits.argmax(1), logits.shape[1]).float()
        weights = [torch.full([len(rho)], -1 / len(rho)), torch.full([len(c)], 1 / len(c))]
        parts.append(_Sample(features, h_says, torch.cat(weights)))
    return parts


class _Standardise(nn.Module):
    """Eases the search. A head starts with an affine layer, so this leaves H as it is."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        spread, self.centre = torch.std_mean(features, dim=0)
        self.spread = torch.where(spread > 0, spread, 1)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread


def _search(h: nn.Module, count: int, fit: _Sample, sign: int) -> Iterator[nn.ModuleList]:
    """Climb from several random starts of `count` heads shaped like h."""
    standardise = _Standardise(fit.features)
    for restart in range(_RESTARTS):
        heads = nn.ModuleList(nn.Sequential(standardise, copy.deepcopy(h)) for _ in range(count))
        for layer in heads.modules():
            getattr(layer, "reset_parameters", lambda: None)()
        yield from _climb(heads, fit, sign, _LR, log_steps=_STEPS * restart // _RESTARTS)


def _climb(
    heads: nn.ModuleList, fit: _Sample, sign: int, lr: float, log_steps: int
) -> Iterator[nn.ModuleList]:
    """Snapshots of heads that learn to disagree where `sign * weights` is positive."""
    optimizer = torch.optim.Adam(heads.requires_grad_().parameters(), lr=lr, fused=True)
    for step in range(1, _STEPS + 1):
        batch = fit.draw()
        first, second = batch.votes(heads.train())
        agreement, weights = (first * second).sum(1), sign * batch.weights
        # The log loss has no plateaus, but only the second loss is the gap itself, smoothed.
        if step <= log_steps:
            wanted = torch.where(weights > 0, 1 - agreement, agreement)
            loss = -weights.abs() @ wanted.clamp(min=1e-6).log()
        else:
            loss = weights @ agreement
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % _CHECK_EVERY == 0:
            yield copy.deepcopy(heads)
