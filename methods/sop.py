import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method
from .registry import register
from .settings import setting

_FLOOR = 1e-4
_AUTHORS_BATCH, _AUTHORS_EPOCHS = 128, 120


@register("sop")
class SparseOverParameterisation(Method):
    """Gives each sample parameters that absorb a wrong label. Liu et al., 2022.

    They grow by a factor each epoch from the authors' 1e-8. In a run shorter than their 120
    epochs they start higher, so as to act at the same share of it.
    """

    paper_uses = ("sgd",)

    lr_u: float = setting(10.0, "step size of u, which excuses the label", ge=0, search=(0.1, 30))
    lr_v: float = setting(10.0, "step size of v, which lowers the others", ge=0, search=(1, 100))

    def setup(self) -> None:
        count, device = len(self.task.labels), self.task.labels.device
        spread = min(0.03, 1e-8 ** min(1, self.task.epochs / _AUTHORS_EPOCHS))
        self.u = spread * torch.randn(count, 1, device=device)
        self.v = spread * torch.randn(count, self.task.num_classes, device=device)

    def step(self, batch: Batch) -> Tensor:
        return self.task.descend(self.sop_loss(self.network(batch.inputs), batch), self.network)

    def sop_loss(self, logits: Tensor, batch: Batch, balance: float = 0) -> Tensor:
        """The loss, after moving the batch's u and v one plain SGD step down it."""
        u, v = (each[batch.indices].requires_grad_() for each in (self.u, self.v))
        given, guess = (
            F.one_hot(each, self.task.num_classes) for each in (batch.labels, logits.argmax(1))
        )
        raised, lowered = (u**2 * given).clamp(max=1), (v**2 * (1 - given)).clamp(max=1)
        shifted = (logits.softmax(1) + raised - lowered.detach()).clamp(min=_FLOOR)
        q = F.normalize(shifted, p=1).clamp(_FLOOR, 1)
        loss = F.nll_loss(q.log(), batch.labels)
        loss = loss + (guess + raised - lowered - given).square().sum(1).mean()
        if balance:
            loss = loss - balance * q.mean(0).log().mean()
        slopes = torch.autograd.grad(loss * len(q) / _AUTHORS_BATCH, [u, v], retain_graph=True)
        self.u[batch.indices] = u.detach() - self.lr_u * slopes[0]
        self.v[batch.indices] = v.detach() - self.lr_v * slopes[1]
        return loss
