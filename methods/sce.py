import torch.nn.functional as F
from torch import Tensor

from .contract import LossMethod
from .mae import reverse_cross_entropy
from .registry import register
from .settings import setting


@register("sce")
class SymmetricCrossEntropy(LossMethod):
    """Cross-entropy plus its reverse. Wang et al., 2019.

    ln 0 is taken as ln 1e-4, as in the authors' code.
    """

    paper_uses = ("sgd",)

    alpha: float = setting(0.1, "weight of cross-entropy", ge=0, search=(0.01, 6))
    beta: float = setting(1.0, "weight of reverse cross-entropy", ge=0, search=(0.1, 1))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        forward = F.cross_entropy(logits, labels, reduction="none")
        return self.alpha * forward + self.beta * reverse_cross_entropy(logits, labels)
