import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, LossMethod
from .registry import register
from .settings import setting

_LEAST_PROBABILITY = 1e-7


@register("anl-ce")
class ActiveNegativeLoss(LossMethod):
    """Normalised cross-entropy plus its negative counterpart, with an L1 penalty. Ye et al., 2023.

    The penalty takes the place of the recipe's weight decay, as in the authors' code.
    """

    paper_uses = ("sgd",)

    alpha: float = setting(5.0, "weight of normalised cross-entropy", ge=0, search=(1, 10))
    beta: float = setting(5.0, "weight of the negative loss", ge=0, search=(1, 10))
    delta: float = setting(5e-5, "weight of the L1 norm of the weights", ge=0, search=(5e-7, 2e-4))

    def setup(self) -> None:
        self.task.configure(self.network, weight_decay=0)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        active = F.nll_loss(log_p, labels, reduction="none") / -log_p.sum(1)
        flipped = (log_p - math.log(_LEAST_PROBABILITY)).clamp(min=0)
        negative = 1 + F.nll_loss(flipped, labels, reduction="none") / flipped.sum(1)
        return self.alpha * active + self.beta * negative

    def step(self, batch: Batch) -> Tensor:
        norm = torch.cat([each.flatten() for each in self.network.parameters()]).abs().sum()
        loss = self.loss(self.network(batch.inputs), batch.labels).mean()
        return self.task.descend(loss + self.delta * norm, self.network)
