import torch.nn.functional as F
from torch import Tensor

from .contract import Batch
from .registry import register
from .settings import setting
from .shared.small_loss import SmallLoss, smallest


@register("jocor")
class JoCoR(SmallLoss):
    """Two networks learn from samples with a small joint loss, and to agree. Wei et al., 2020."""

    agreement: float = setting(
        0.9, "weight of the symmetric KL against CE (lambda)", ge=0, lt=1, search=(0.3, 0.95)
    )

    def step(self, batch: Batch) -> Tensor:
        logits = [network(batch.inputs) for network in self.networks]
        return self.task.descend(self.loss(logits, batch.labels), *self.networks)

    def loss(self, logits: list[Tensor], labels: Tensor) -> Tensor:
        log_p, log_q = (each.log_softmax(1) for each in logits)
        cross_entropy = F.nll_loss(log_p + log_q, labels, reduction="none")
        symmetric_kl = ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(1)
        joint = (1 - self.agreement) * cross_entropy + self.agreement * symmetric_kl
        kept = self.kept(len(joint))
        return (joint * smallest(joint, kept)).sum() / kept
