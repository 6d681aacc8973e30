from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .contract import Batch, Step
from .registry import register
from .settings import setting
from .shared.co_divide import CoDivide
from .shared.jensen_shannon import jensen_shannon
from .shared.selection import smallest_in_each_class


def contrastive_loss(projections: Tensor, temperature: float) -> Tensor:
    """SimCLR's loss. The second half of the rows are other views of the first half."""
    directions, rows = F.normalize(projections), len(projections)
    itself = torch.eye(rows, dtype=torch.bool, device=projections.device)
    similarities = (directions @ directions.T / temperature).masked_fill(itself, -torch.inf)
    return F.cross_entropy(similarities, torch.arange(rows, device=itself.device).roll(rows // 2))


@register("unicon")
class UNICON(CoDivide):
    """Selects evenly from each class, and learns the rest by contrast. Karim et al., 2022.

    The share to select is that of the samples whose divergence from their label is below the mean.
    Views go through a network together, and the strong view is the engine's.
    """

    passes = 10
    paper_uses = ("sgd", "strong augmentation")

    lambda_u = 30.0
    lambda_c: float = setting(0.025, "weight of the contrastive loss", ge=0, search=(0.005, 0.5))
    kappa: float = setting(0.05, "temperature of the contrastive loss", gt=0)

    def setup(self) -> None:
        super().setup()
        self.projectors = [self.task.module(self.projector) for _ in self.networks]

    def projector(self) -> nn.Module:
        return nn.Sequential(nn.Linear(self.task.num_features, 128), nn.BatchNorm1d(128))

    def divided_epoch(self) -> Iterator[Step]:
        predictions = [self.task.logits(each).softmax(1) for each in self.networks]
        for own in (0, 1):
            if own:  # The first network has had its turn.
                predictions[0] = self.task.logits(self.networks[0]).softmax(1)
            clean = self.select((predictions[0] + predictions[1]) / 2)
            self.task.log(clean_share=clean)
            yield from self.turn(own, clean)

    def select(self, probabilities: Tensor) -> Tensor:
        """Set each label's `trust`, and return a mask of the samples that keep theirs."""
        labels, classes = self.task.labels, probabilities.shape[1]
        given = F.one_hot(labels, classes).to(probabilities.dtype)
        divergences = jensen_shannon((0.5, probabilities), (0.5, given))
        self.trust = torch.where(divergences < 0.5, 1, 1 - divergences)
        count = int((divergences < divergences.mean()).sum()) // classes
        return smallest_in_each_class(divergences, labels, count)

    def mix_match(self, own: int, labelled: Batch, unlabelled: Batch) -> Tensor:
        network, projector, cut = self.networks[own], self.projectors[own], 2 * len(labelled.labels)
        weak = self.weak_views(labelled, unlabelled)
        targets = self.targets(own, weak, labelled.labels, self.trust[labelled.indices])
        strong = torch.cat([e.strong_view() for e in (labelled, labelled, unlabelled, unlabelled)])
        contrast = contrastive_loss(projector(network.body(strong[cut:])), self.kappa)
        loss = self.mixed_loss(own, strong, targets, cut) + self.lambda_c * contrast
        return self.task.descend(loss, network, projector)
