import math
from collections.abc import Iterator, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Predictor, Step
from .registry import register
from .settings import setting
from .shared.co_divide import warm_up_loss
from .shared.fmix import fmix_mask
from .shared.mixing import MixupPairs
from .shared.selection import masked_mean, smallest_in_each_class

# The authors' class shares have a momentum of 0.9999 over 600 epochs of 196 steps.
_MOMENTUM_OVER_A_RUN = 0.9999 ** (600 * 196)
# Guessing fills a batch's selection up to this share.
_MOST_SELECTED = 0.9
_UNRELIABLE_WEIGHT, _TEMPERATURE = 0.1, 0.5

soft_losses = partial(F.cross_entropy, reduction="none")


@register("promix")
class ProMix(Method):
    """Grows a clean set by confidence and by two networks' agreement. Xiao et al., 2023.

    Each network has a second head, the only one to learn from unselected samples. Both heads see
    the same blends. Unselected samples are masked out of the blends' losses, but still pass
    through BatchNorm. The ramps start when the warm-up ends.
    """

    passes = 8.7
    paper_uses = ("sgd", "strong augmentation")

    warmup: float = setting(0.1, "share of the epochs of plain CE", ge=0, lt=1, search=(0.03, 0.3))
    rho: float = setting(
        0.5, "share of a mean class that is selected by loss", gt=0, le=1, search=(0.2, 0.8)
    )
    tau: float = setting(0.99, "confidence that selects a sample", gt=0, le=1, search=(0.8, 0.99))
    ramp: float = setting(50 / 600, "share of the epochs over which blends set in", gt=0, le=1)
    guess_from: float = setting(
        350 / 600, "share of the epochs after which labels are guessed", ge=0, le=1
    )
    debias: float = setting(0.8, "correction for uneven predictions", ge=0, search=(0, 1))
    alpha: float = setting(4.0, "blends follow Beta(alpha, alpha)", gt=0)
    penalty: bool = setting(False, "penalise confidence in warm-up, for asymmetric noise")

    def setup(self) -> None:
        task, classes = self.task, self.task.num_classes
        self.networks = [self.network, task.network()]
        self.pseudo_heads = [task.head(), task.head()]
        # For each network, its mean prediction on selected samples and on the others.
        self.shares = torch.full((2, 2, classes), 1 / classes, device=task.labels.device)
        self.momentum = _MOMENTUM_OVER_A_RUN ** (1 / (task.epochs * task.steps_per_epoch))

    def steps(self, epoch: int) -> Iterator[Step]:
        task, since = self.task, epoch - self.epochs_in(self.warmup)
        if since < 0:
            yield from (Step(self.warm_up, batch) for batch in task.batches())
            return
        progress = (since + 0.5) / (self.ramp * task.epochs)
        self.gamma = min(1, progress)
        self.unreliable_weight = _UNRELIABLE_WEIGHT * progress / 2 * (progress < 2)
        self.guessing = epoch >= self.guess_from * task.epochs
        self.small_loss = torch.stack([self.select(task.logits(each)) for each in self.networks])
        yield from super().steps(epoch)

    def warm_up(self, batch: Batch) -> Tensor:
        first, second = (
            warm_up_loss(each(batch.inputs), batch.labels, self.penalty) for each in self.networks
        )
        return self.task.descend(first + second, *self.networks)

    def select(self, logits: Tensor) -> Tensor:
        labels = self.task.labels
        count = math.ceil(self.rho * len(labels) / logits.shape[1])
        return smallest_in_each_class(soft_losses(logits, labels), labels, count)

    def both_heads(self, own: int, inputs: Tensor) -> Tensor:
        """Logits shaped (head, sample, class). The primary head comes first."""
        features = self.networks[own].body(inputs)
        return torch.stack([self.networks[own].head(features), self.pseudo_heads[own](features)])

    def step(self, batch: Batch) -> Tensor:
        views = torch.cat([batch.inputs, batch.strong_view()])
        logits = [self.both_heads(own, views).chunk(2, dim=1) for own in (0, 1)]
        predictions = torch.stack([weak[0].detach().softmax(1) for weak, _ in logits])
        first, second = (self.loss(own, batch, logits[own], predictions) for own in (0, 1))
        return self.task.descend(first + second, *self.networks, *self.pseudo_heads)

    def reliable(self, own: int, batch: Batch, predictions: Tensor) -> tuple[Tensor, Tensor]:
        """Masks of the samples that keep their label, and of those with the guessed ones too."""
        matched = predictions[own].gather(1, batch.labels[:, None])[:, 0] > self.tau
        clean = self.small_loss[own, batch.indices] | matched
        if not self.guessing:
            return clean, clean
        confidences, guesses = predictions.max(2)
        agreed = (confidences > self.tau).all(0) & (guesses[0] == guesses[1]) & ~clean
        ranks = (confidences.mean(0) * agreed).argsort(descending=True, stable=True).argsort()
        return clean, clean | agreed & (ranks < int(_MOST_SELECTED * len(clean)) - clean.sum())

    def loss(self, own: int, batch: Batch, views: Sequence[Tensor], p: Tensor) -> Tensor:
        """For one network, from its logits on both `views`. `p` has both networks' predictions."""
        weak, strong = views
        bias, other_bias = self.debias * self.shares[own].clamp(min=1e-12).log()
        clean, chosen = self.reliable(own, batch, p)
        labels = torch.where(clean, batch.labels, (weak[0].detach() - bias).argmax(1))
        targets = F.one_hot(labels, self.task.num_classes).float()
        self.task.log(clean_share=clean, kept_share=chosen)

        mix = MixupPairs(targets, self.alpha, favour_own=True, among=chosen)
        patch = MixupPairs(targets, 1.0, among=chosen)
        mask = fmix_mask(batch.inputs, patch.weight)
        patched = torch.where(mask, batch.inputs, batch.inputs[patch.partners])
        mixed, fmixed = self.both_heads(own, torch.cat([mix(batch.inputs), patched])).chunk(2, 1)

        def supervised(logits: Tensor, targets: Tensor) -> Tensor:
            return masked_mean(-((logits + bias).log_softmax(2) * targets).sum((0, 2)), chosen)

        loss = supervised(weak, targets) + self.gamma * (
            supervised(strong, targets)
            + supervised(mixed, mix(targets))
            + supervised(fmixed, patch(targets))
        )
        if self.unreliable_weight:
            guessed = ((weak[0].detach() - other_bias) / _TEMPERATURE).softmax(1)
            losses = soft_losses(weak[1] + other_bias, guessed)
            losses = losses + self.gamma * soft_losses(strong[1] + other_bias, guessed)
            loss = loss + self.unreliable_weight * masked_mean(losses, ~chosen)
        for shares, among in zip(self.shares[own], (chosen, ~chosen), strict=True):
            shares.lerp_(masked_mean(p[own], among), (1 - self.momentum) * among.any())
        return loss

    def predictors(self) -> Sequence[Predictor]:
        return [lambda inputs: (self.networks[0](inputs) + self.networks[1](inputs)) / 2]
