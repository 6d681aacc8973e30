from torch import Tensor

from .contract import Batch
from .registry import register
from .shared.small_loss import SmallLoss, cross_entropies, exchanged_loss


@register("coteaching")
class CoTeaching(SmallLoss):
    """Two networks pick small-loss samples for each other. Han et al., 2018.

    The authors' code divides the mean loss by the number kept a second time; this does not.
    """

    def step(self, batch: Batch) -> Tensor:
        logits = [network(batch.inputs) for network in self.networks]
        first, second = cross_entropies(logits, batch.labels)
        loss = exchanged_loss(first, second, self.kept(len(first)))
        return self.task.descend(loss, *self.networks)
