from collections.abc import Iterator, Sequence

import torch.nn.functional as F
from torch import Tensor

from dat_bench.methods import Batch, Method, Predictor, Step, register, setting


@register("peers")
class Peers(Method):
    """Each of two networks weighs a label by how much the other believes it."""

    passes = 2

    power: float = setting(1.0, "sharpens the belief", ge=0, search=(0.25, 4))
    warmup: float = setting(0.1, "share of the epochs of plain CE", ge=0, lt=1)

    def setup(self) -> None:
        self.networks = [self.network, self.task.network()]

    def steps(self, epoch: int) -> Iterator[Step]:
        self.exponent = 0 if epoch < self.epochs_in(self.warmup) else self.power
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        logits = [network(batch.inputs) for network in self.networks]
        first, second = (F.cross_entropy(each, batch.labels, reduction="none") for each in logits)
        for_first, for_second = ((-self.exponent * e.detach()).softmax(0) for e in (second, first))
        self.task.log(effective_share=1 / for_first.square().sum() / len(first))
        loss = (for_first * first + for_second * second).sum()
        return self.task.descend(loss, *self.networks)

    def predictors(self) -> Sequence[Predictor]:
        return self.networks

    def label_scores(self) -> Tensor:
        logits = [self.task.logits(each) for each in self.networks]
        first, second = (F.cross_entropy(e, self.task.labels, reduction="none") for e in logits)
        return first + second
