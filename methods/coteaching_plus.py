from collections.abc import Iterator

import torch
from torch import Tensor

from .contract import Batch, Step
from .coteaching import CoTeaching
from .registry import register
from .settings import setting
from .shared.small_loss import ROUNDING_MARGIN, cross_entropies, exchanged_loss

# The authors learn from a batch with no disagreement while epoch * batch number < 5000, which
# holds throughout this share of their run.
_EARLY = 5000 / (200 * 401)


@register("coteaching-plus")
class CoTeachingPlus(CoTeaching):
    """Co-teaching among the samples on which the two networks disagree. Yu et al., 2019.

    The variant in the authors' code, whose loss takes a softmax of the probabilities. A batch
    with no disagreement is learned whole early in the run, and later has no loss.
    """

    warmup: float = setting(
        0.1, "share of the epochs of plain Co-teaching", ge=0, lt=1, search=(0, 0.3)
    )
    divide_twice: bool = setting(
        False, "after warm-up, divide the mean by the number kept, as the authors' code does"
    )

    def steps(self, epoch: int) -> Iterator[Step]:
        self.warming = epoch < self.epochs_in(self.warmup)
        self.early = epoch < _EARLY * self.task.epochs
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        if self.warming:
            return super().step(batch)
        logits = [network(batch.inputs) for network in self.networks]
        self.task.log(disagreement=logits[0].argmax(1) != logits[1].argmax(1))
        return self.task.descend(self.loss(logits, batch.labels), *self.networks)

    def loss(self, logits: list[Tensor], labels: Tensor) -> Tensor:
        first, second = cross_entropies([each.softmax(1) for each in logits], labels)
        agreed = logits[0].argmax(1) == logits[1].argmax(1)
        disputed = (~agreed).sum()
        kept = (disputed.double() * (1 - self.forget) + ROUNDING_MARGIN).long()
        kept = torch.where(kept > 0, kept, disputed).clamp(min=1)
        loss = exchanged_loss(first, second, kept, torch.where(agreed, torch.inf, 0))
        loss = loss / kept if self.divide_twice else loss
        return torch.where(disputed > 0, loss, (first + second).mean() * self.early)
