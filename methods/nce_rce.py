import torch.nn.functional as F
from torch import Tensor

from .contract import LossMethod
from .mae import reverse_cross_entropy
from .registry import register
from .settings import setting


@register("nce-rce")
class NormalisedAndReverseCrossEntropy(LossMethod):
    """Normalised cross-entropy plus reverse cross-entropy. Ma et al., 2020.

    The authors' trainer also clips the gradient's norm at 5, as the recipe's `clip_norm` can.
    """

    paper_uses = ("sgd",)

    alpha: float = setting(1.0, "weight of normalised cross-entropy", ge=0, search=(1, 10))
    beta: float = setting(1.0, "weight of reverse cross-entropy", ge=0, search=(0.1, 10))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        normalised = F.nll_loss(log_p, labels, reduction="none") / -log_p.sum(1)
        return self.alpha * normalised + self.beta * reverse_cross_entropy(logits, labels)
