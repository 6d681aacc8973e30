"""The three steps that every variant of DAT shares."""

import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method
from .discrepancy import DISCREPANCIES, DiscrepancyName
from .settings import setting


class Adversarial(Method):
    """A feature extractor g (`network.body`) feeds a head h (`network.head`) and an adversary."""

    passes = 2

    alpha: float = setting(
        0.005, "weight of L_dis for the adversary; 0 skips step 2", ge=0, search=(0.001, 0.5)
    )
    beta: float = setting(
        15.0, "weight of L_dis for the features; 0 skips step 3", ge=0, search=(0.3, 60)
    )
    loss: DiscrepancyName = setting("paper", "L_dis: paper, entropy, jsd, march or may")

    def setup(self) -> None:
        self.adversary = self.task.head()

    def full_step(self, batch: Batch, sample: Batch) -> Tensor:
        """One iteration of Algorithm 1. The labels of `sample` go unused."""
        loss = self.classify(batch)
        self.align(self.network.body(sample.inputs))
        return loss

    def classify(self, batch: Batch) -> Tensor:
        """Step 1: g and both heads descend cross-entropy."""
        features = self.network.body(batch.inputs)
        loss = F.cross_entropy(self.network.head(features), batch.labels)
        loss = loss + F.cross_entropy(self.adversary(features), batch.labels)
        return self.task.descend(loss, self.network, self.adversary)

    def align(self, features: Tensor) -> None:
        """Step 2: the adversary ascends L_dis. Step 3: g descends it.

        Step 2 moves neither g nor h, so one pass through them serves both steps.
        """
        discrepancy = DISCREPANCIES[self.loss]
        logits = self.network.head(features)
        if self.alpha:
            apart = discrepancy(logits.detach(), self.adversary(features.detach()))
            self.task.descend(-self.alpha * apart, self.adversary)
        if self.beta:
            apart = discrepancy(logits, self.adversary(features))
            self.task.descend(self.beta * apart, self.network.body)
