from collections.abc import Iterator

import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Privilege, Step
from .registry import register
from .settings import setting
from .shared.adversarial import Adversarial


@register("dat-clean")
class DATWithTrustedSet(Adversarial):
    """DAT with D_s drawn from a trusted set. Qu, Mo and Niu, CVPR 2021.
    The automatic beta is our addition; the paper's is a fixed number.
    """

    passes = 3

    supervise: bool = setting(True, "g and h also learn the trusted labels (the paper's DAT*)")

    def privileges(self) -> set[Privilege]:
        return {"trusted"}

    def iterations(self, among: Tensor) -> Iterator[Step]:
        pairs = zip(self.task.batches(among), self.task.trusted_stream(), strict=False)
        for batch, trusted in pairs:
            yield Step(self.taught_step if self.supervise else self.full_step, batch, trusted)

    def taught_step(self, batch: Batch, trusted: Batch) -> Tensor:
        loss = self.classify(batch)
        clean_loss = F.cross_entropy(self.network(trusted.inputs), trusted.labels)
        self.task.descend(clean_loss, self.network)
        self.align(self.network.body(trusted.inputs))
        return loss
