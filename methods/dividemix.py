import math
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Predictor, Step
from .registry import register
from .settings import setting
from .shared.mixing import MixupPairs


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
class DivideMix(Method):
    """Two networks split the data for each other, and unlabel the doubtful part. Li et al., 2020.

    Views go through a network together, not one by one, and the ramp moves by epoch. If a split
    leaves a side all but empty, the whole set stands in for it.
    """

    passes = 7
    paper_uses = ("sgd", "augmentation")

    warmup: float = setting(0.1, "share of the epochs of plain CE", ge=0, lt=1, search=(0.03, 0.3))
    ramp: float = setting(16 / 300, "share of the epochs over which lambda_u sets in", gt=0, le=1)
    lambda_u: float = setting(25.0, "weight of the unlabelled loss", ge=0, search=(0, 150))
    threshold: float = setting(
        0.5, "least clean probability of a labelled sample", gt=0, lt=1, search=(0.3, 0.7)
    )
    temperature: float = setting(0.5, "sharpens the targets", ge=0.05)
    alpha: float = setting(4.0, "blends follow Beta(alpha, alpha)", gt=0)
    penalty: bool = setting(False, "penalise confidence in warm-up, for asymmetric noise")
    full_epochs: bool = setting(
        False, "the networks take turns for a whole epoch's steps, each on two full batches"
    )

    def setup(self) -> None:
        self.networks = [self.network, self.task.network()]

    def steps(self, epoch: int) -> Iterator[Step]:
        task, since = self.task, epoch - self.epochs_in(self.warmup)
        if since < 0:
            for own in (0, 1):
                warm_up = partial(self.warm_up, own)
                yield from (Step(warm_up, batch) for batch in task.batches())
            return
        self.unlabelled_weight = self.lambda_u * min(1, (since + 0.5) / (self.ramp * task.epochs))
        self.cleanness = [
            clean_probability(F.cross_entropy(task.logits(each), task.labels, reduction="none"))
            for each in self.networks
        ]
        task.log(clean_share=torch.stack(self.cleanness) > self.threshold)
        turns = self.turn(0), self.turn(1)
        if self.full_epochs:
            for _ in range(task.steps_per_epoch):
                yield from map(next, turns)
        else:
            yield from chain(*turns)

    def turn(self, own: int) -> Iterator[Step]:
        """One network's steps, on the split that the other has made."""
        task, clean = self.task, self.cleanness[1 - own] > self.threshold
        labelled, rest = (m.nonzero()[:, 0] if m.sum() > 1 else None for m in (clean, ~clean))
        size = task.batch_size if self.full_epochs else max(2, task.batch_size // 2)
        batches = (task.stream if self.full_epochs else task.batches)(labelled, size)
        mix_match = partial(self.mix_match, own)
        for pair in zip(batches, task.stream(rest, size), strict=False):
            if not self.networks[own].training or self.networks[1 - own].training:
                self.networks[own].train()
                self.networks[1 - own].eval()
            yield Step(mix_match, *pair)

    def warm_up(self, own: int, batch: Batch) -> Tensor:
        log_p = self.networks[own](batch.inputs).log_softmax(1)
        loss = F.nll_loss(log_p, batch.labels)
        if self.penalty:
            loss = loss + (log_p.exp() * log_p).sum(1).mean()
        return self.task.descend(loss, self.networks[own])

    def mix_match(self, own: int, labelled: Batch, unlabelled: Batch) -> Tensor:
        network, peer, classes = self.networks[own], self.networks[1 - own], self.task.num_classes
        views = [
            view for each in (labelled, unlabelled) for view in (each.inputs, each.weak_view())
        ]
        inputs, cut = torch.cat(views), 2 * len(labelled.labels)
        with torch.no_grad():
            mine, theirs = network(inputs).softmax(1), peer(inputs[cut:]).softmax(1)
            trust = self.cleanness[1 - own][labelled.indices, None]
            given = F.one_hot(labelled.labels, classes)
            refined = trust * given + (1 - trust) * mine[:cut].view(2, -1, classes).mean(0)
            guessed = torch.cat([mine[cut:], theirs]).view(4, -1, classes).mean(0)
            targets = (
                torch.cat([refined, refined, guessed, guessed]).log() / self.temperature
            ).softmax(1)
        mix = MixupPairs(targets, self.alpha, favour_own=True)
        logits, targets = network(mix(inputs)), mix(targets)
        p = logits.softmax(1)
        loss = F.cross_entropy(logits[:cut], targets[:cut])
        loss = loss + self.unlabelled_weight * F.mse_loss(p[cut:], targets[cut:])
        return self.task.descend(loss - p.mean(0).log().mean() - math.log(classes), network)

    def predictors(self) -> Sequence[Predictor]:
        return [lambda inputs: self.networks[0](inputs) + self.networks[1](inputs)]
