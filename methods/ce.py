import torch.nn.functional as F
from torch import Tensor

from .contract import LossMethod
from .registry import register


@register("ce")
class CrossEntropy(LossMethod):
    """Plain cross-entropy, which takes every label as right."""

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, reduction="none")
