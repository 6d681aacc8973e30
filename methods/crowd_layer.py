import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .contract import Batch, Method, Privilege
from .registry import register
from .settings import setting


class AnnotatorLayer(nn.Module):
    """A matrix for each annotator, from class probabilities to the logits of their label."""

    def __init__(self, annotators: int, classes: int, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(scale * torch.eye(classes).flatten().repeat(annotators, 1))

    def forward(self, probabilities: Tensor, annotators: Tensor) -> Tensor:
        matrices = F.embedding(annotators, self.weight).unflatten(2, (probabilities.shape[1], -1))
        return torch.einsum("bt,batl->bal", probabilities, matrices)


@register("crowd-layer")
class CrowdLayer(Method):
    """Learns each annotator's confusions in a layer after the softmax. Rodrigues and Pereira, 2018.

    The layer is their variant MW. It has Adam, as in their code, whatever the network has.
    """

    paper_uses = ("adam",)

    scale: float = setting(
        1, "multiple of the identity that each matrix starts as", gt=0, search=(1, 8)
    )
    lr: float = setting(1e-3, "learning rate of the matrices", gt=0, search=(1e-4, 1e-1))

    def privileges(self) -> set[Privilege]:
        return {"votes"}

    def setup(self) -> None:
        task = self.task
        self.layer = task.module(
            lambda: AnnotatorLayer(task.votes.num_annotators, task.num_classes, self.scale)
        )
        task.configure(self.layer, optimizer="adam", lr=self.lr, weight_decay=0)

    def step(self, batch: Batch) -> Tensor:
        annotators, labels, present = self.task.votes.of(batch.indices)
        logits = self.layer(self.network(batch.inputs).softmax(1), annotators)
        losses = F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        return self.task.descend(
            losses @ present.flatten() / present.sum(), self.network, self.layer
        )
