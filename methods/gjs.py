import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method
from .registry import register
from .settings import setting
from .shared.jensen_shannon import jensen_shannon


@register("gjs")
class GeneralizedJensenShannon(Method):
    """The divergence among the label and two views' predictions. Englesson and Azizpour, 2021.

    Both views are strong, as in the authors' CIFAR scripts, but they are the engine's.
    """

    passes = 2
    paper_uses = ("sgd", "strong augmentation")

    pi: float = setting(
        0.5, "weight of the label: near 0 like CE, near 1 like MAE", gt=0, lt=1, search=(0.1, 0.9)
    )

    def loss(self, first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
        given, rest = F.one_hot(labels, first.shape[1]).to(first.dtype), 1 - self.pi
        divergence = jensen_shannon(
            (self.pi, given), (rest / 2, first.softmax(1)), (rest / 2, second.softmax(1))
        )
        return divergence / (-rest * math.log(rest))

    def step(self, batch: Batch) -> Tensor:
        first, second = self.network(torch.cat([batch.strong_view(), batch.strong_view()])).chunk(2)
        self.task.log(consistency=first.argmax(1) == second.argmax(1))
        return self.task.descend(self.loss(first, second, batch.labels).mean(), self.network)
