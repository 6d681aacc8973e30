from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from .contract import Batch, Method, Privilege, Step
from .registry import register
from .settings import setting


@register("meta-weight-net")
class MetaWeightNet(Method):
    """Learns each sample's weight from its loss, so as to help a trusted set. Shu et al., 2019.

    One forward pass serves both the virtual step and the real one. The virtual step has a size
    of its own, since a recipe's learning rate may be Adam's.
    """

    passes = 4
    paper_uses = ("sgd",)

    lr: float = setting(1e-3, "learning rate of the weighting network", gt=0, search=(1e-4, 1e-1))
    virtual_lr: float = setting(0.1, "size of the virtual step", gt=0, search=(0.003, 0.3))

    def privileges(self) -> set[Privilege]:
        return {"trusted"}

    def setup(self) -> None:
        self.weighting = self.task.module(
            lambda: nn.Sequential(nn.Linear(1, 100), nn.ReLU(), nn.Linear(100, 1), nn.Sigmoid())
        )
        self.task.configure(
            self.weighting, optimizer="adam", lr=self.lr, weight_decay=1e-4, schedule="constant"
        )

    def steps(self, epoch: int) -> Iterator[Step]:
        for noisy, trusted in zip(self.task.batches(), self.task.trusted_stream(), strict=False):
            yield Step(self.meta_step, noisy, trusted)
        curve = self.weights(torch.tensor([0.0, 2.0, 5.0], device=self.task.labels.device))
        self.task.log(
            weight_at_loss_0=curve[0], weight_at_loss_2=curve[1], weight_at_loss_5=curve[2]
        )

    def weights(self, losses: Tensor) -> Tensor:
        return self.weighting(losses.detach()[:, None])[:, 0]

    def meta_step(self, noisy: Batch, trusted: Batch) -> Tensor:
        with sdpa_kernel(SDPBackend.MATH):  # Fused attention has no second derivative.
            losses = F.cross_entropy(self.network(noisy.inputs), noisy.labels, reduction="none")
        weighted = (self.weights(losses) * losses).mean()
        ahead = self.task.virtual_step(weighted, self.network, self.virtual_lr)
        self.task.descend(F.cross_entropy(ahead(trusted.inputs), trusted.labels), self.weighting)
        return self.task.descend((self.weights(losses).detach() * losses).mean(), self.network)
