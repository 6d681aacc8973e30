from torch import Tensor

from .contract import LossMethod, Privilege
from .registry import register


class ForwardCorrection(LossMethod):
    """Cross-entropy on the probabilities after they pass through a transition matrix."""

    paper_uses = ("sgd",)

    def matrix(self) -> Tensor:
        raise NotImplementedError

    def setup(self) -> None:
        # Row j holds ln P(given j | true i) for each i. The floor keeps the loss finite.
        self.log_columns = self.matrix().T.clamp(min=1e-30).log()

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -(logits.log_softmax(1) + self.log_columns[labels]).logsumexp(1)


@register("forward-oracle")
class ForwardWithTrueMatrix(ForwardCorrection):
    """Forward correction, told the true transition matrix. Patrini et al., 2017."""

    def privileges(self) -> set[Privilege]:
        return {"transition"}

    def matrix(self) -> Tensor:
        return self.task.transition
