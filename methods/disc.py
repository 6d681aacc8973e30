from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Step
from .gce import GeneralizedCrossEntropy
from .registry import register
from .settings import setting
from .shared.mixing import MixupPairs

_AUTHORS_EPOCHS = 200


@register("disc")
class DISC(Method):
    """Selects and corrects labels by a moving threshold for each sample and view. Li et al., 2023.

    Thresholds move as far over any run as over the authors' 200 epochs. Unselected samples are
    masked out of the mixup loss, but still pass through BatchNorm. The strong view is the engine's.
    """

    passes = 4
    paper_uses = ("sgd", "strong augmentation")

    warmup: float = setting(0.1, "share of the epochs of plain CE", ge=0, lt=1, search=(0.03, 0.3))
    momentum: float = setting(
        0.99, "of the thresholds, per 200th of the run", ge=0, lt=1, search=(0.9, 0.99)
    )
    hard_weight: float = setting(
        1.0, "weight of GCE on samples that one view accepts", ge=0, search=(0.2, 1)
    )
    margin: float = setting(
        0.5, "confidence above the threshold that corrects a label", ge=0, search=(0.1, 0.5)
    )
    alpha: float = setting(5.0, "blends follow Beta(alpha, alpha)", gt=0)

    def setup(self) -> None:
        labels = self.task.labels
        # The first axis is the view: weak, then strong.
        self.latest = torch.zeros(2, len(labels), self.task.num_classes, device=labels.device)
        self.thresholds = torch.full_like(self.latest[..., 0], 1 / len(labels))
        self.clean = self.usable = torch.ones_like(labels, dtype=torch.bool)
        self.hard, self.corrected = ~self.clean, labels
        self.gce = GeneralizedCrossEntropy(q=0.7)

    def steps(self, epoch: int) -> Iterator[Step]:
        self.warming = epoch < self.epochs_in(self.warmup)
        yield from super().steps(epoch)
        self.select()
        self.task.log(clean_share=self.clean, kept_share=self.usable)

    def step(self, batch: Batch) -> Tensor:
        views, at = [batch.inputs, batch.strong_view()], batch.indices
        logits, labels = self.network(torch.cat(views)), batch.labels.repeat(2)
        self.latest[:, at] = logits.detach().softmax(1).unflatten(0, (2, -1))
        losses = F.cross_entropy(logits, labels, reduction="none")
        if self.warming:
            return self.task.descend(losses.sum() / len(at), self.network)
        hard_losses = self.hard_weight * self.gce.loss(logits, labels)
        loss = (
            losses * self.clean[at].repeat(2) + hard_losses * self.hard[at].repeat(2)
        ).sum() / len(at)
        usable, targets = (
            self.usable[at],
            F.one_hot(self.corrected[at], self.task.num_classes).float(),
        )
        for view in views:
            mix = MixupPairs(targets, self.alpha, favour_own=True, among=usable)
            mixed = F.cross_entropy(self.network(mix(view)), mix(targets), reduction="none")
            loss = loss + (mixed * usable).sum() / usable.sum().clamp(min=1)
        return self.task.descend(loss, self.network)

    def select(self) -> None:
        labels = self.task.labels
        weak, strong = (
            self.latest.take_along_dim(labels[None, :, None], 2)[..., 0] > self.thresholds
        )
        self.clean, self.hard = weak & strong, weak ^ strong
        confidence, guess = self.latest.mean(0).max(1)
        sure = confidence > (self.thresholds.mean(0) + self.margin).clamp(max=0.99)
        self.usable = weak | strong | sure
        self.corrected = torch.where(weak | strong, labels, guess)
        momentum = self.momentum ** (_AUTHORS_EPOCHS / self.task.epochs)
        self.thresholds.lerp_(self.latest.amax(2), 1 - momentum)
