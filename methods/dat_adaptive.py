import math
from collections.abc import Iterator

import torch.nn.functional as F

from .contract import Step
from .registry import register
from .settings import setting
from .shared.adversarial import Adversarial
from .shared.estimation import all_but, random_folds


@register("dat-adaptive")
class AdaptiveDAT(Adversarial):
    """DAT that raises beta once, when memorisation begins. This project's own variant.

    A tenth of the labels is held back, and beta is 0 while the loss on them falls. Then
    memorisation has begun: beta becomes `scale` times the share of them that the network
    disputes, and they join the training.
    """

    beta: float = setting(0.0, "weight of L_dis for the features, until it adapts", ge=0)
    scale: float = setting(
        120.0, "beta if every held-back label is disputed", ge=0, search=(20, 300)
    )

    def setup(self) -> None:
        super().setup()
        self.probe = random_folds(self.task, 10)[0]
        self.lowest, self.watching = math.inf, True

    def steps(self, epoch: int) -> Iterator[Step]:
        task = self.task
        task.log(beta=self.beta)
        batches = task.batches(all_but(task, self.probe) if self.watching else None)
        for pair in zip(batches, task.stream(), strict=False):
            yield Step(self.full_step, *pair)
        if self.watching:
            logits, labels = task.logits(self.network, self.probe), task.labels[self.probe]
            loss = F.cross_entropy(logits, labels).item()
            self.watching, self.lowest = loss < self.lowest, loss
            if not self.watching:
                self.beta = self.scale * (logits.argmax(1) != labels).float().mean().item()
                self.beta_tensor.fill_(self.beta)
