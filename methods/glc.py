from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .ce import CrossEntropy
from .contract import Batch, Privilege, Step
from .forward_oracle import ForwardCorrection
from .registry import register
from .settings import setting
from .shared.estimation import early_stopped, random_folds


def mean_predictions(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Row i is the mean over the samples of class i. A class with none keeps its label."""
    classes = probabilities.shape[1]
    sums = F.one_hot(labels, classes).T.to(probabilities.dtype) @ probabilities
    unseen = (sums.sum(1) == 0).diag()
    return F.normalize(sums + unseen, p=1)


@register("glc")
class GoldLossCorrection(ForwardCorrection):
    """Forward correction with a matrix measured on a trusted set. Hendrycks et al., 2018.

    The authors shuffle the trusted samples in among the others. Here every step has a few, which
    weigh as much as their share of all samples.
    """

    passes = 2
    paper_uses = ()  # type: ignore[assignment]

    early_stop: bool = setting(
        False, "stop the first network by its loss on a tenth of the noisy labels"
    )

    def privileges(self) -> set[Privilege]:
        return {"trusted"}

    def matrix(self) -> Tensor:
        task = self.task
        if self.early_stop:
            first = early_stopped(task, random_folds(task, 10)[0])
        else:
            task.rehearse(plain := CrossEntropy(), torch.arange(len(task.labels)).to(task.labels))
            first = plain.network
        return mean_predictions(task.trusted_logits(first).softmax(1), task.trusted_labels)

    def steps(self, epoch: int) -> Iterator[Step]:
        task = self.task
        task.log(diagonal=self.log_columns.diagonal().exp())
        self.share = len(task.trusted_labels) / (len(task.trusted_labels) + len(task.labels))
        few = task.trusted_stream(max(2, round(self.share * task.batch_size)))
        for noisy, trusted in zip(task.batches(), few, strict=False):
            yield Step(self.corrected_step, noisy, trusted)

    def corrected_step(self, noisy: Batch, trusted: Batch) -> Tensor:
        logits, cut = self.network(torch.cat([noisy.inputs, trusted.inputs])), len(noisy.labels)
        corrected = self.loss(logits[:cut], noisy.labels).mean()
        loss = corrected.lerp(F.cross_entropy(logits[cut:], trusted.labels), self.share)
        return self.task.descend(loss, self.network)
