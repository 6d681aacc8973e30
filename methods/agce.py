import torch.nn.functional as F
from torch import Tensor

from .contract import LossMethod
from .registry import register
from .settings import setting


@register("agce")
class AsymmetricGCE(LossMethod):
    """GCE with the label's probability shifted, which bounds its gradient. Zhou et al., 2021.

    The authors' a is 0.6 for CIFAR and 4 for MNIST; the default was chosen on noisy validation.
    """

    paper_uses = ("sgd",)

    a: float = setting(4.0, "shift of the label's probability", gt=0, search=(0.1, 6))
    q: float = setting(0.6, "exponent of the loss", gt=0, search=(0.1, 3))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        p = (-F.cross_entropy(logits, labels, reduction="none")).exp()
        return ((self.a + 1) ** self.q - (self.a + p) ** self.q) / self.q
