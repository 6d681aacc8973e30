import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import LossMethod
from .registry import register
from .settings import setting


@register("gce")
class GeneralizedCrossEntropy(LossMethod):
    """Between cross-entropy (q near 0) and mean absolute error (q = 1). Zhang and Sabuncu, 2018.

    The untruncated loss. The paper's q is 0.7; the default was chosen on noisy validation.
    """

    paper_uses = ("sgd",)

    q: float = setting(0.9, "exponent of the loss", gt=0, le=1, search=(0.1, 1.0))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = -F.cross_entropy(logits, labels, reduction="none")
        return -torch.expm1(self.q * log_p) / self.q
