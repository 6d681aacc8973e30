import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import LossMethod
from .registry import register


def absolute_error(logits: Tensor, labels: Tensor) -> Tensor:
    """1 - p_y."""
    return -torch.expm1(-F.cross_entropy(logits, labels, reduction="none"))


def reverse_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """-sum p ln(one-hot label), with the label's zeros raised to 1e-4."""
    return -math.log(1e-4) * absolute_error(logits, labels)


@register("mae")
class MeanAbsoluteError(LossMethod):
    """The distance from the probabilities to the one-hot label. Ghosh et al., 2017.

    Half the L1 distance, as in the code of Ma et al., 2020.
    """

    paper_uses = ("sgd",)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return absolute_error(logits, labels)
