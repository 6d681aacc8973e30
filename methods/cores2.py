from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Step
from .registry import register
from .settings import setting
from .shared.selection import masked_mean


@register("cores2")
class CORES(Method):
    """Rewards confidence, and sieves out labels less likely than the average. Cheng et al., 2021.

    The paper's first phase, without its consistency training. The authors divide the learning
    rate by 1 + beta; this divides the loss. Their beta is 2, their warm-up 0.1 and their ramp
    0.3; the defaults were chosen on noisy validation.
    """

    paper_uses = ("sgd",)

    beta: float = setting(
        1.0, "weight of the confidence regulariser, per ten classes", ge=0, search=(0.2, 4)
    )
    warmup: float = setting(0.03, "share of the epochs of plain CE", ge=0, lt=1, search=(0.01, 0.3))
    ramp: float = setting(0.1, "share of the epochs over which beta sets in", gt=0, le=1)
    sieve_from: float = setting(
        0.3, "share of the epochs before the sieve starts", ge=0, lt=1, search=(0.1, 0.5)
    )

    def setup(self) -> None:
        self.kept = torch.ones_like(self.task.labels, dtype=torch.bool)

    def steps(self, epoch: int) -> Iterator[Step]:
        task, since = self.task, epoch - self.epochs_in(self.warmup)
        height = min(1, max(0, since + 0.5) / (self.ramp * task.epochs))
        self.weight = height * self.beta * task.num_classes / 10
        self.sieving = epoch >= self.epochs_in(self.sieve_from)
        counts = task.labels[self.kept].bincount(minlength=task.num_classes)
        self.prior = counts / counts.sum().clamp(min=1)
        yield from super().steps(epoch)
        task.log(kept_share=self.kept)

    def step(self, batch: Batch) -> Tensor:
        logits = self.network(batch.inputs)
        losses = F.cross_entropy(logits, batch.labels, reduction="none")
        surprises = -(logits.softmax(1) + 1e-8).log()
        if self.sieving:
            self.kept[batch.indices] = losses <= surprises.mean(1)
        loss = masked_mean(losses - self.weight * surprises @ self.prior, self.kept[batch.indices])
        return self.task.descend(loss / (1 + self.weight), self.network)
