import copy
import math
from collections.abc import Iterator, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Predictor, Step
from .elr import EarlyLearningRegularisation
from .registry import register
from .settings import setting
from .shared.mixing import MixupPairs

# The authors' CIFAR-10 run has 78,200 steps. Its decay of 0.997 sets in over 40,000 of them.
_HORIZON, _RAMP = 1 / (1 - 0.997) / 78_200, 40_000 / 78_200


@register("elr-plus")
class ELRPlus(EarlyLearningRegularisation):
    """ELR with mixup, and two networks taught by each other's mean weights. Liu et al., 2020.

    The averaging keeps its share of the run, not its count of steps, and ramps by epoch. The
    authors' extra reweighting of labels on CIFAR-100 is left out.
    """

    passes = 2.7

    alpha: float = setting(1.0, "blends follow Beta(alpha, alpha)", gt=0, search=(0.1, 5))
    horizon: float = setting(
        round(_HORIZON, 5),
        "share of the run that weights are averaged over",
        gt=0,
        le=1,
        search=(0.002, 0.05),
    )

    def setup(self) -> None:
        super().setup()
        self.networks = [self.network, self.task.network()]
        self.averaged = [copy.deepcopy(each).requires_grad_(False) for each in self.networks]
        self.histories = [self.targets, self.targets.clone()]

    def steps(self, epoch: int) -> Iterator[Step]:
        remembered = max(1, self.horizon * self.task.epochs * self.task.steps_per_epoch)
        to_go = max(0, 1 - (epoch + 0.5) / (_RAMP * self.task.epochs))
        self.decay = (1 - 1 / remembered) * math.exp(-5 * to_go**2)
        for own in (0, 1):
            teach = partial(self.teach, own)
            yield from (Step(teach, batch) for batch in self.task.batches())

    def teach(self, own: int, batch: Batch) -> Tensor:
        network, mix = self.networks[own], MixupPairs(batch.labels, self.alpha, favour_own=True)
        advice = self.averaged[1 - own](batch.inputs).softmax(1)
        targets = mix(self.remember(self.histories[own], batch.indices, advice))
        labels = mix(F.one_hot(batch.labels, self.task.num_classes).float())
        loss = self.task.descend(self.loss(network(mix(batch.inputs)), labels, targets), network)
        with torch.no_grad():
            for average, now in zip(
                self.averaged[own].parameters(), network.parameters(), strict=True
            ):
                average.lerp_(now, 1 - self.decay)
        return loss

    def predictors(self) -> Sequence[Predictor]:
        return [lambda inputs: self.networks[0](inputs) + self.networks[1](inputs)]
