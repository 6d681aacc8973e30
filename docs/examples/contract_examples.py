"""One short method for each of the contract's wider parts. They show a use, and claim nothing."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dat_bench.methods import Averaged, Batch, Method, Predictor, Step, register


@register("centroids")
class Centroids(Method):
    """Features of the whole training set: samples far from their class's centre count less."""

    def steps(self, epoch: int) -> Iterator[Step]:
        features = F.normalize(self.task.features(self.network))
        members = F.one_hot(self.task.labels, self.task.num_classes).float()
        centres = F.normalize(members.T @ features)
        self.closeness = (features * centres[self.task.labels]).sum(1)
        yield from super().steps(epoch)

    def step(self, batch: Batch) -> Tensor:
        losses = F.cross_entropy(self.network(batch.inputs), batch.labels, reduction="none")
        return self.task.descend((losses * self.closeness[batch.indices]).mean(), self.network)

    def label_scores(self) -> Tensor:
        return -self.closeness


@register("projected")
class Projected(Method):
    """A module with its own optimiser settings: a projection head that matches two views."""

    def setup(self) -> None:
        self.projection = self.task.module(lambda: nn.Linear(self.task.num_features, 32))
        self.task.configure(self.projection, optimizer="sgd", lr=0.05, weight_decay=0)

    def step(self, batch: Batch) -> Tensor:
        weak, strong = (self.network.body(each) for each in (batch.inputs, batch.strong_view()))
        likeness = F.cosine_similarity(self.projection(weak), self.projection(strong)).mean()
        self.task.log(likeness=likeness)
        loss = F.cross_entropy(self.network.head(weak), batch.labels) - likeness
        return self.task.descend(loss, self.network, self.projection)


@register("mean-teacher")
class MeanTeacher(Method):
    """An averaged copy: it advises the network, and is the one that is scored."""

    def setup(self) -> None:
        self.teacher = Averaged(self.network, decay=0.8)

    def step(self, batch: Batch) -> Tensor:
        logits, advice = self.network(batch.inputs), self.teacher(batch.inputs).softmax(1)
        loss = F.cross_entropy(logits, batch.labels) + 0.5 * F.cross_entropy(logits, advice)
        self.task.descend(loss, self.network)
        self.teacher.update(self.network)
        return loss

    def predictors(self) -> Sequence[Predictor]:
        return [self.teacher]


@register("look-ahead")
class LookAhead(Method):
    """A virtual update: a sample counts if a step on it would help on another batch."""

    passes = 4

    def steps(self, epoch: int) -> Iterator[Step]:
        for batch, other in zip(self.task.batches(), self.task.stream(), strict=False):
            yield Step(self.weighted_step, batch, other)

    def weighted_step(self, batch: Batch, other: Batch) -> Tensor:
        losses = F.cross_entropy(self.network(batch.inputs), batch.labels, reduction="none")
        weights = torch.zeros_like(losses, requires_grad=True)
        ahead = self.task.virtual_step((weights * losses).sum(), self.network)
        later_loss = F.cross_entropy(ahead(other.inputs), other.labels)
        [slopes] = torch.autograd.grad(later_loss, weights, retain_graph=True)
        return self.task.descend((losses * (slopes < 0)).mean(), self.network)
