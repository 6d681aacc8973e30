"""Estimates of DAT's h△H-divergence, and of the H△H-divergence, between two sets of features."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from dat_bench.errors import UsageError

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

    def draw(self) -> "_Sample":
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

        def supremum(head_count: int, sign: int) -> float:
            candidates = _candidates(partial(_fresh, h, head_count), fit, sign)
            best = max(candidates, key=lambda heads: sign * choose.gap(heads))
            # Two equal heads have a gap of 0, so the supremum is never below it.
            return max(0.0, 2 * sign * score.gap(best))

        one_sided = supremum(1, +1)
        # The pair that Definition 1 found is one of those that Definition 2 searches.
        return Divergence(one_sided, max(one_sided, supremum(2, +1), supremum(2, -1)))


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
    # A head starts with an affine layer, so standardising eases the search and leaves H as it is.
    spread, centre = torch.std_mean(torch.cat([seen[0], unseen[0]]), dim=0)
    parts = []
    for rho, c in zip(seen, unseen, strict=True):
        features = torch.cat([rho, c])
        logits = h(features)
        h_says = nn.functional.one_hot(logits.argmax(1), logits.shape[1]).float()
        weights = [torch.full([len(rho)], -1 / len(rho)), torch.full([len(c)], 1 / len(c))]
        standard = (features - centre) / torch.where(spread > 0, spread, 1)
        parts.append(_Sample(standard, h_says, torch.cat(weights)))
    return parts


def _fresh(h: nn.Module, count: int) -> nn.ModuleList:
    heads = nn.ModuleList(copy.deepcopy(h) for _ in range(count)).requires_grad_()
    for layer in heads.modules():
        getattr(layer, "reset_parameters", lambda: None)()
    return heads


def _candidates(
    fresh: Callable[[], nn.ModuleList], fit: _Sample, sign: int
) -> Iterator[nn.ModuleList]:
    """Snapshots of heads that learn to disagree where `sign * weights` is positive."""
    for restart in range(_RESTARTS):
        heads = fresh()
        optimizer = torch.optim.Adam(heads.parameters(), lr=_LR, fused=True)
        for step in range(1, _STEPS + 1):
            batch = fit.draw()
            first, second = batch.votes(heads.train())
            agreement, weights = (first * second).sum(1), sign * batch.weights
            # The log loss has no plateaus, but only the second loss is the gap itself, smoothed.
            # The restarts begin with more and more of the first.
            if step <= _STEPS * restart / _RESTARTS:
                wanted = torch.where(weights > 0, 1 - agreement, agreement)
                loss = -weights.abs() @ wanted.clamp(min=1e-6).log()
            else:
                loss = weights @ agreement
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step % _CHECK_EVERY == 0:
                yield copy.deepcopy(heads)
