from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Step
from .registry import register
from .settings import setting
from .shared.selection import masked_mean


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """The label's logit less the largest other one."""
    others = logits.scatter(1, labels[:, None], -torch.inf).amax(1)
    return logits.gather(1, labels[:, None])[:, 0] - others


class MarginTracker(Method):
    """CE with one more class, given only to `threshold_samples`, which are thus mislabelled."""

    def __init__(self, threshold_samples: Tensor, share: float) -> None:
        super().__init__()
        self.threshold_samples, self.share = threshold_samples, share

    def setup(self) -> None:
        task = self.task
        self.network.head = task.head(task.num_classes + 1)
        self.labels = task.labels.index_fill(0, self.threshold_samples, task.num_classes)
        self.sums, self.counts = torch.zeros(2, len(task.labels), device=task.labels.device)

    def steps(self, epoch: int) -> Iterator[Step]:
        if epoch < self.share * self.task.epochs:
            if epoch == 1:  # The first epoch's margins are mostly those of the random start.
                self.sums.zero_()
                self.counts.zero_()
            yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        logits, labels = self.network(batch.inputs), self.labels[batch.indices]
        self.sums[batch.indices] += margins(logits.detach(), labels)
        self.counts[batch.indices] += 1
        return self.task.descend(F.cross_entropy(logits, labels), self.network)

    def above_threshold(self, percentile: float) -> Tensor:
        """How far each area lies above that percentile of the threshold samples' areas."""
        areas = self.sums / self.counts.clamp(min=1)
        return areas - areas[self.threshold_samples].quantile(percentile / 100)


@register("aum")
class AreaUnderTheMargin(Method):
    """Drops labels whose margin in training is like that of wrong ones. Pleiss et al., 2020.

    Two short trainings, with other threshold samples, judge every label. A label goes if each
    one that judged it says so. Then a new network trains on the rest.
    """

    passes = 2
    paper_uses = ("sgd", "augmentation")

    share: float = setting(
        0.5, "share of the epochs over which margins are averaged", gt=0, le=1, search=(0.1, 0.8)
    )
    percentile: float = setting(
        99.0,
        "of the threshold samples' areas, below which a label goes",
        ge=0,
        le=100,
        search=(80, 100),
    )

    def setup(self) -> None:
        task = self.task
        everything = torch.arange(len(task.labels), device=task.labels.device)
        size = max(1, len(everything) // (task.num_classes + 1))
        self.surplus = torch.full(everything.shape, -torch.inf, device=everything.device)
        for marked in task.split(torch.randperm(len(everything)).to(everything), [size, 2 * size])[
            :2
        ]:
            tracker = MarginTracker(marked, self.share)
            task.rehearse(tracker, everything)
            judged = tracker.above_threshold(self.percentile).index_fill(0, marked, -torch.inf)
            self.surplus = self.surplus.maximum(judged)
        self.kept = self.surplus >= 0
        # A class that loses every label was not learnt in time, which says nothing of its labels.
        self.kept |= ~torch.isin(task.labels, task.labels[self.kept])

    def steps(self, epoch: int) -> Iterator[Step]:
        self.task.log(kept_share=self.kept)
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        losses = F.cross_entropy(self.network(batch.inputs), batch.labels, reduction="none")
        return self.task.descend(masked_mean(losses, self.kept[batch.indices]), self.network)

    def label_scores(self) -> Tensor:
        return -self.surplus
