from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Step
from .registry import register
from .settings import setting


@register("audit-clean")
class AuditThenCrossEntropy(Method):
    """Corrects the labels that `dat-bench audit` flags, then trains with cross-entropy."""

    # On pixels, where the audit trains networks. On vectors it costs little more than CE.
    passes = 3

    threshold: float = setting(
        1.0, "score above which even an unflagged label is corrected", ge=0.5, le=1, search=(0.5, 1)
    )

    def setup(self) -> None:
        self.scores, suggestions, flagged = self.task.audit()
        self.labels = torch.where(
            flagged | (self.scores > self.threshold), suggestions, self.task.labels
        )

    def steps(self, epoch: int) -> Iterator[Step]:
        self.task.log(corrected_share=self.labels != self.task.labels)
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        loss = F.cross_entropy(self.network(batch.inputs), self.labels[batch.indices])
        return self.task.descend(loss, self.network)

    def label_scores(self) -> Tensor:
        return self.scores
