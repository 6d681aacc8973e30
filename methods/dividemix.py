import warnings
from collections.abc import Iterator
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Step
from .registry import register
from .settings import setting
from .shared.co_divide import CoDivide


def clean_probability(losses: Tensor) -> Tensor:
    """Each sample's posterior under the lower of two Gaussians fitted to the losses."""
    from sklearn.mixture import GaussianMixture  # A second to import; other methods skip it.

    scaled = (losses - losses.min()) / (losses.max() - losses.min()).clamp(min=1e-12)
    column = scaled.nan_to_num().double().cpu().numpy()[:, None]
    seed = int(torch.randint(2**31, ()))
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # Ten iterations are the authors' choice.
        posterior = mixture.fit(column).predict_proba(column)[:, mixture.means_.argmin()]
    return losses.new_tensor(posterior)


@register("dividemix")
class DivideMix(CoDivide):
    """Two networks split the data for each other, and unlabel the doubtful part. Li et al., 2020.

    Views go through a network together, not one by one, and the ramp moves by epoch.
    """

    passes = 7
    paper_uses = ("sgd", "augmentation")

    threshold: float = setting(
        0.5, "least clean probability of a labelled sample", gt=0, lt=1, search=(0.3, 0.7)
    )
    full_epochs: bool = setting(
        False, "the networks take turns for a whole epoch's steps, each on two full batches"
    )

    def divided_epoch(self) -> Iterator[Step]:
        task = self.task
        self.cleanness = [
            clean_probability(F.cross_entropy(task.logits(each), task.labels, reduction="none"))
            for each in self.networks
        ]
        clean = torch.stack(self.cleanness) > self.threshold
        task.log(clean_share=clean)
        turns = [self.turn(own, clean[1 - own], self.full_epochs) for own in (0, 1)]
        if self.full_epochs:
            for _ in range(task.steps_per_epoch):
                yield from map(next, turns)
        else:
            yield from chain(*turns)

    def mix_match(self, own: int, labelled: Batch, unlabelled: Batch) -> Tensor:
        views, trust = self.weak_views(labelled, unlabelled), self.cleanness[1 - own]
        targets = self.targets(own, views, labelled.labels, trust[labelled.indices])
        loss = self.mixed_loss(own, views, targets, 2 * len(labelled.labels))
        return self.task.descend(loss, self.networks[own])
