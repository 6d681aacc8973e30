import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, LossMethod
from .registry import register
from .settings import setting


@register("logitclip")
class LogitClip(LossMethod):
    """Cross-entropy on logits whose norm is cut, which bounds the loss. Wei et al., 2023.

    Logits with a norm above tau are scaled to a norm of 1 / tau, as in the authors' code.
    """

    paper_uses = ("sgd",)

    tau: float = setting(1.5, "norm above which logits are scaled", gt=0, search=(0.2, 4))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        norms = logits.norm(dim=1, keepdim=True) + 1e-7
        clipped = torch.where(norms > self.tau, logits / (self.tau * norms), logits)
        return F.cross_entropy(clipped, labels, reduction="none")

    def step(self, batch: Batch) -> Tensor:
        logits = self.network(batch.inputs)
        self.task.log(logit_norm=logits.detach().norm(dim=1))
        return self.task.descend(self.loss(logits, batch.labels).mean(), self.network)
