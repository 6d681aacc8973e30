from collections.abc import Iterator, Sequence

import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Predictor, Privilege, Step
from .registry import register
from .settings import setting


def exchanged_loss(first: Tensor, second: Tensor, forget: float) -> Tensor:
    """Each network's mean loss over the samples that its peer finds easiest, summed."""
    # The margin stops 0.1 * 10 from rounding down to 0.
    kept = max(1, int((1 - forget) * len(first) + 1e-9))
    easy_for_first, easy_for_second = (
        losses.detach().argsort(stable=True).argsort() < kept for losses in (first, second)
    )
    return (first * easy_for_second + second * easy_for_first).sum() / kept


@register("coteaching")
class CoTeaching(Method):
    """Two networks pick small-loss samples for each other. Han et al., 2018.

    The authors' code divides the mean loss by the number kept a second time; this does not.
    """

    passes = 2

    noise_rate: float | None = setting(
        None, "share of each batch to drop; none: told the true noise rate", ge=0, lt=1
    )
    ramp: float = setting(
        0.05, "share of the epochs over which dropping sets in", ge=0, le=1, search=(0.02, 0.5)
    )

    def privileges(self) -> set[Privilege]:
        return {"noise_rate"} if self.noise_rate is None else set()

    def setup(self) -> None:
        self.peer = self.task.network()

    def steps(self, epoch: int) -> Iterator[Step]:
        rate = self.task.noise_rate if self.noise_rate is None else self.noise_rate
        self.forget = rate * min(1, (epoch + 1) / max(1, self.ramp * self.task.epochs))
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        first, second = (
            F.cross_entropy(network(batch.inputs), batch.labels, reduction="none")
            for network in (self.network, self.peer)
        )
        loss = exchanged_loss(first, second, self.forget)
        return self.task.descend(loss, self.network, self.peer)

    def predictors(self) -> Sequence[Predictor]:
        return [self.network, self.peer]
