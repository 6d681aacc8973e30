"""What DivideMix and UNICON share: two networks that take turns at MixMatch on a split."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ..contract import Batch, Method, Predictor, Step
from ..settings import setting
from .mixing import MixupPairs


def warm_up_loss(logits: Tensor, labels: Tensor, penalty: bool) -> Tensor:
    """Cross-entropy, and with `penalty` the negative entropy too."""
    log_p = logits.log_softmax(1)
    loss = F.nll_loss(log_p, labels)
    return loss + (log_p.exp() * log_p).sum(1).mean() if penalty else loss


class CoDivide(Method):
    warmup: float = setting(0.1, "share of the epochs of plain CE", ge=0, lt=1, search=(0.03, 0.3))
    ramp: float = setting(16 / 300, "share of the epochs over which lambda_u sets in", gt=0, le=1)
    lambda_u: float = setting(25.0, "weight of the unlabelled loss", ge=0, search=(0, 150))
    temperature: float = setting(0.5, "sharpens the targets", ge=0.05)
    alpha: float = setting(4.0, "blends follow Beta(alpha, alpha)", gt=0)
    penalty: bool = setting(False, "penalise confidence in warm-up, for asymmetric noise")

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
        yield from self.divided_epoch()

    def divided_epoch(self) -> Iterator[Step]:
        raise NotImplementedError

    def mix_match(self, own: int, labelled: Batch, unlabelled: Batch) -> Tensor:
        raise NotImplementedError

    def turn(self, own: int, clean: Tensor, endless: bool = False) -> Iterator[Step]:
        """One network's steps. If a side of the split is all but empty, all samples stand in."""
        task = self.task
        labelled, rest = (m.nonzero()[:, 0] if m.sum() > 1 else None for m in (clean, ~clean))
        size = task.batch_size if endless else max(2, task.batch_size // 2)
        batches = (task.stream if endless else task.batches)(labelled, size)
        mix_match = partial(self.mix_match, own)
        for pair in zip(batches, task.stream(rest, size), strict=False):
            if not self.networks[own].training or self.networks[1 - own].training:
                self.networks[own].train()
                self.networks[1 - own].eval()
            yield Step(mix_match, *pair)

    def warm_up(self, own: int, batch: Batch) -> Tensor:
        loss = warm_up_loss(self.networks[own](batch.inputs), batch.labels, self.penalty)
        return self.task.descend(loss, self.networks[own])

    @staticmethod
    def weak_views(*batches: Batch) -> Tensor:
        return torch.cat([view for each in batches for view in (each.inputs, each.weak_view())])

    @torch.no_grad()
    def targets(self, own: int, views: Tensor, labels: Tensor, trust: Tensor) -> Tensor:
        """Refined labels for two views of the labelled samples, then guesses for the others."""
        classes, cut = self.task.num_classes, 2 * len(labels)
        mine = self.networks[own](views).softmax(1)
        theirs = self.networks[1 - own](views[cut:]).softmax(1)
        given, trust = F.one_hot(labels, classes), trust[:, None]
        refined = trust * given + (1 - trust) * mine[:cut].view(2, -1, classes).mean(0)
        guessed = torch.cat([mine[cut:], theirs]).view(4, -1, classes).mean(0)
        return (torch.cat([refined, refined, guessed, guessed]).log() / self.temperature).softmax(1)

    def mixed_loss(self, own: int, views: Tensor, targets: Tensor, cut: int) -> Tensor:
        """The views before `cut` are labelled. The last term asks for all classes equally."""
        mix = MixupPairs(targets, self.alpha, favour_own=True)
        logits, targets = self.networks[own](mix(views)), mix(targets)
        p = logits.softmax(1)
        loss = F.cross_entropy(logits[:cut], targets[:cut])
        loss = loss + self.unlabelled_weight * F.mse_loss(p[cut:], targets[cut:])
        return loss - p.mean(0).log().mean() - math.log(self.task.num_classes)

    def predictors(self) -> Sequence[Predictor]:
        return [lambda inputs: self.networks[0](inputs) + self.networks[1](inputs)]
