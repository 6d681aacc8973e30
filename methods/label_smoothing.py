import torch.nn.functional as F
from torch import Tensor

from .contract import LossMethod
from .registry import register
from .settings import setting


@register("label-smoothing")
class LabelSmoothing(LossMethod):
    """Cross-entropy against a label mixed with the uniform distribution. Szegedy et al., 2016."""

    epsilon: float = setting(0.1, "weight of the uniform part", ge=0, lt=1, search=(0.05, 0.8))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, reduction="none", label_smoothing=self.epsilon)
