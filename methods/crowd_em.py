from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Privilege, Step, Votes
from .registry import register
from .settings import setting


def vote_evidence(votes: Votes, posterior: Tensor, prior: float) -> Tensor:
    """log P(a sample's votes | class), under the confusion matrices that `posterior` implies."""
    classes, cells = posterior.shape[1], votes.annotators * posterior.shape[1] + votes.labels
    counts = posterior.new_zeros(votes.num_annotators * classes, classes)
    counts = counts.index_add(0, cells, posterior[votes.samples]).view(-1, classes, classes) + prior
    confusions = counts / counts.sum(1, keepdim=True)
    return torch.zeros_like(posterior).index_add(
        0, votes.samples, confusions.flatten(0, 1).log()[cells]
    )


@register("crowd-em")
class CrowdEM(Method):
    """EM of the network and the annotators' confusion matrices, with one E-step an epoch.

    It is the textbook form of the EM baseline of Rodrigues and Pereira, 2018. Their code starts
    from the majority, counts confusions against the network's predictions, and normalises neither
    the matrices nor the posteriors. This starts from the vote shares, and counts against the
    last posterior.
    """

    passes = 1.3

    prior: float = setting(1, "pseudo-count in each cell of a matrix", gt=0, search=(0.01, 3))

    def privileges(self) -> set[Privilege]:
        return {"votes"}

    def setup(self) -> None:
        self.posterior = self.task.votes.shares()

    def steps(self, epoch: int) -> Iterator[Step]:
        if epoch:
            evidence = vote_evidence(self.task.votes, self.posterior, self.prior)
            self.posterior = (self.task.logits(self.network) + evidence).softmax(1)
        self.task.log(confidence=self.posterior.amax(1))
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        loss = F.cross_entropy(self.network(batch.inputs), self.posterior[batch.indices])
        return self.task.descend(loss, self.network)

    def label_scores(self) -> Tensor:
        return 1 - self.posterior.gather(1, self.task.labels[:, None])[:, 0]
