import torch.nn.functional as F
from torch import Tensor

from dat_bench.methods import LossMethod, register, setting


@register("bootstrap")
class Bootstrap(LossMethod):
    """Believes the network's own guess in part."""

    trust: float = setting(0.8, "weight of the given label", ge=0, le=1, search=(0.2, 0.95))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        given = F.cross_entropy(logits, labels, reduction="none")
        guessed = F.cross_entropy(logits, logits.argmax(1), reduction="none")
        return self.trust * given + (1 - self.trust) * guessed
