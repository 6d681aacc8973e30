import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method
from .registry import register
from .settings import setting


def clamped_softmax(logits: Tensor) -> Tensor:
    """Clamped so that ln(1 - <target, p>) stays finite."""
    return logits.softmax(1).clamp(1e-4, 1 - 1e-4)


@register("elr")
class EarlyLearningRegularisation(Method):
    """Pulls predictions towards a running average of earlier ones. Liu et al., 2020."""

    paper_uses = ("sgd",)

    beta: float = setting(0.7, "momentum of the average", ge=0, lt=1, search=(0.5, 0.95))
    weight: float = setting(3.0, "weight of the pull (lambda)", ge=0, search=(1, 10))

    def setup(self) -> None:
        shape = len(self.task.labels), self.task.num_classes
        self.targets = torch.zeros(shape, device=self.task.labels.device)

    def remember(self, targets: Tensor, indices: Tensor, probabilities: Tensor) -> Tensor:
        updated = targets[indices].lerp(F.normalize(probabilities.detach(), p=1), 1 - self.beta)
        targets[indices] = updated
        return updated

    def loss(self, logits: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        overlap = (targets * clamped_softmax(logits)).sum(1)
        return F.cross_entropy(logits, labels) + self.weight * (1 - overlap).log().mean()

    def step(self, batch: Batch) -> Tensor:
        logits = self.network(batch.inputs)
        targets = self.remember(self.targets, batch.indices, clamped_softmax(logits))
        return self.task.descend(self.loss(logits, batch.labels, targets), self.network)
