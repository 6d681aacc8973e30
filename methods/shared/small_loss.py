"""What Co-teaching, Co-teaching+ and JoCoR share: two networks, and a ramp of samples to drop."""

from collections.abc import Iterator, Sequence
from typing import Literal

import torch.nn.functional as F
from torch import Tensor

from ..contract import Method, Predictor, Privilege, Step
from ..settings import setting
from .estimation import estimate_noise_rate

# Stops 0.1 * 10 from rounding down to 0.
ROUNDING_MARGIN = 1e-9


def smallest(losses: Tensor, count: int | Tensor) -> Tensor:
    """A mask, not a list of indices, so that shapes stay fixed."""
    return losses.detach().argsort(stable=True).argsort() < count


def exchanged_loss(
    first: Tensor, second: Tensor, count: int | Tensor, barred: Tensor | int = 0
) -> Tensor:
    """Each network's mean loss over its peer's `count` easiest samples, summed.

    `barred` is added to the losses for the ranking alone.
    """
    easy_for_first, easy_for_second = (smallest(each + barred, count) for each in (first, second))
    return (first * easy_for_second + second * easy_for_first).sum() / count


def cross_entropies(scores: Sequence[Tensor], labels: Tensor) -> list[Tensor]:
    return [F.cross_entropy(each, labels, reduction="none") for each in scores]


class SmallLoss(Method):
    passes = 2
    paper_uses = ("adam",)

    noise_rate: float | Literal["auto", "estimate"] = setting(
        "auto", "share to drop: a number, estimate, or auto (the true rate where it is known)"
    )
    ramp: float = setting(
        0.15, "share of the epochs over which dropping sets in", ge=0, le=1, search=(0.02, 0.5)
    )

    def check_settings(self) -> None:
        if isinstance(self.noise_rate, float) and not 0 <= self.noise_rate < 1:
            raise ValueError("noise_rate must be at least 0 and below 1")

    def privileges(self) -> set[Privilege]:
        return {"noise_rate"} if self.noise_rate == "auto" else set()

    def setup(self) -> None:
        self.networks = [self.network, self.task.network()]
        rate = self.task.noise_rate if self.noise_rate == "auto" else self.noise_rate
        self.rate = rate if isinstance(rate, float) else estimate_noise_rate(self.task)

    def steps(self, epoch: int) -> Iterator[Step]:
        self.forget = self.rate * min(1, (epoch + 1) / max(1, self.ramp * self.task.epochs))
        self.task.log(kept_share=1 - self.forget)
        yield from super().steps(epoch)

    def kept(self, count: int) -> int:
        return max(1, int((1 - self.forget) * count + ROUNDING_MARGIN))

    def predictors(self) -> Sequence[Predictor]:
        return self.networks
