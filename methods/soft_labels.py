import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Privilege
from .registry import register


@register("soft-labels")
class SoftLabels(Method):
    """Cross-entropy against the share of a sample's votes that each class got."""

    def privileges(self) -> set[Privilege]:
        return {"votes"}

    def setup(self) -> None:
        self.targets = self.task.votes.shares()

    def step(self, batch: Batch) -> Tensor:
        loss = F.cross_entropy(self.network(batch.inputs), self.targets[batch.indices])
        return self.task.descend(loss, self.network)
