from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Step
from .registry import register
from .settings import setting

_AUTHORS_BATCH, _AUTHORS_LEARNING_EPOCHS = 128, 130


@register("pencil")
class PENCIL(Method):
    """Learns a label distribution for each sample beside the network. Yi and Wu, 2019.

    The compatibility term takes a second softmax, as in the authors' code, whose weights these
    are. The three stages share the recipe's learning rate, and the labels' step grows as their
    stage gets shorter.
    """

    paper_uses = ("sgd",)

    warmup: float = setting(
        70 / 320, "share of the epochs of plain CE", ge=0, lt=1, search=(0.03, 0.3)
    )
    freeze: float = setting(200 / 320, "share of the epochs after which labels stay", gt=0, le=1)
    alpha: float = setting(0.4, "weight of keeping to the given label", ge=0, search=(0.01, 0.4))
    beta: float = setting(0.1, "weight of the prediction's entropy", ge=0, search=(0.1, 0.8))
    label_lr: float = setting(600.0, "step size of the labels (lambda)", ge=0, search=(100, 3000))

    def setup(self) -> None:
        self.label_logits = 10 * F.one_hot(self.task.labels, self.task.num_classes).float()
        first = self.epochs_in(self.warmup)
        self.learning = range(first, max(first + 1, round(self.freeze * self.task.epochs)))
        self.label_step = (
            self.label_lr / _AUTHORS_BATCH * _AUTHORS_LEARNING_EPOCHS / len(self.learning)
        )

    def steps(self, epoch: int) -> Iterator[Step]:
        self.epoch = epoch
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        logits = self.network(batch.inputs)
        if self.epoch < self.learning.start:
            return self.task.descend(F.cross_entropy(logits, batch.labels), self.network)
        soft = self.label_logits[batch.indices].requires_grad_()
        log_p, log_d = logits.log_softmax(1), soft.log_softmax(1)
        loss = (log_p.exp() * (log_p - log_d)).mean()
        if self.epoch in self.learning:
            loss = loss + self.alpha * F.cross_entropy(log_d.exp(), batch.labels)
            loss = loss - self.beta * (log_p.exp() * log_p).mean()
            [slope] = torch.autograd.grad(len(soft) * loss, [soft], retain_graph=True)
            self.label_logits[batch.indices] = soft.detach() - self.label_step * slope
        return self.task.descend(loss, self.network)
