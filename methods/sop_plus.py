import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch
from .registry import register
from .settings import setting
from .sop import SparseOverParameterisation


@register("sop-plus")
class SOPPlus(SparseOverParameterisation):
    """SOP, with consistency between a weak and a strong view, and class balance. Liu et al., 2022.

    The strong view is the engine's, not AutoAugment.
    """

    passes = 2
    paper_uses = ("sgd", "strong augmentation")  # type: ignore[assignment]

    consistency: float = setting(0.9, "weight of KL(weak, strong)", ge=0, search=(0.1, 3))
    balance: float = setting(0.1, "weight of predicting classes evenly", ge=0, search=(0, 1))

    def step(self, batch: Batch) -> Tensor:
        weak, strong = self.network(torch.cat([batch.inputs, batch.strong_view()])).chunk(2)
        drift = F.kl_div(strong.log_softmax(1), weak.detach().softmax(1), reduction="batchmean")
        loss = self.sop_loss(weak, batch, self.balance) + self.consistency * drift
        return self.task.descend(loss, self.network)
