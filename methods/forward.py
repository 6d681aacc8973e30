import torch
from torch import Tensor

from .forward_oracle import ForwardCorrection
from .registry import register
from .settings import setting
from .shared.estimation import early_stopped, random_folds


def anchor_matrix(probabilities: Tensor, labels: Tensor, skip: float) -> Tensor:
    """Row i is the prediction for a sample that is surely of class i, but no outlier."""
    classes = probabilities.shape[1]
    counts = labels.bincount(minlength=classes)
    ranks = (counts * skip + 1e-4).long()
    anchors = probabilities.argsort(0, descending=True).gather(0, ranks[None])[0]
    # A class with no samples has no anchor, and must not become an alias for another.
    identity = torch.eye(classes, device=labels.device)
    return torch.where(counts[:, None] > 0, probabilities[anchors], identity)


@register("forward")
class Forward(ForwardCorrection):
    """Forward correction with a matrix estimated by a first CE training. Patrini et al., 2017.

    The authors skip the top 3% of all samples for each anchor. This skips a share of the class's
    own count, which is the same for ten equal classes and holds for any others.
    """

    passes = 2

    skip: float = setting(
        0.3, "share of a class that ranks above its anchor", ge=0, le=0.9, search=(0, 0.5)
    )

    def matrix(self) -> Tensor:
        auxiliary = early_stopped(self.task, random_folds(self.task, 10)[0])
        return anchor_matrix(self.task.logits(auxiliary).softmax(1), self.task.labels, self.skip)
