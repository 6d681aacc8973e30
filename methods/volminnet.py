import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .contract import Batch, Method, Step
from .registry import register
from .settings import setting


class TransitionLayer(nn.Module):
    """T[i, j] = P(given j | true i). The diagonal starts near 1/2, and stays the largest."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        start = max(2, math.log(max(1, classes - 2)))
        self.weight = nn.Parameter(torch.full((classes, classes), -float(start)))

    def forward(self) -> Tensor:
        diagonal = torch.eye(len(self.weight), dtype=torch.bool, device=self.weight.device)
        return F.normalize(self.weight.sigmoid().masked_fill(diagonal, 1), p=1)


@register("volminnet")
class VolMinNet(Method):
    """Learns the transition matrix of least volume together with the network. Li et al., 2021.

    The matrix has Adam, as in the authors' code for MNIST and CIFAR-100. Their rate is 0.01; the
    default was chosen on noisy validation.
    """

    paper_uses = ("sgd",)
    recordable = False  # A determinant may wait for the device.

    weight: float = setting(1e-4, "weight of the log volume (lambda)", ge=0, search=(1e-5, 1e-2))
    lr: float = setting(1e-3, "learning rate of the matrix", gt=0, search=(1e-4, 3e-2))

    def setup(self) -> None:
        self.transition = self.task.module(lambda: TransitionLayer(self.task.num_classes))
        self.task.configure(self.transition, optimizer="adam", lr=self.lr, weight_decay=0)

    def steps(self, epoch: int) -> Iterator[Step]:
        yield from super().steps(epoch)
        matrix = self.transition().detach()
        self.task.log(log_volume=matrix.slogdet().logabsdet, diagonal=matrix.diagonal())

    def step(self, batch: Batch) -> Tensor:
        matrix = self.transition()
        noisy = self.network(batch.inputs).softmax(1) @ matrix
        loss = F.nll_loss(noisy.log(), batch.labels) + self.weight * matrix.slogdet().logabsdet
        return self.task.descend(loss, self.network, self.transition)
