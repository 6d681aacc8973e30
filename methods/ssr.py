from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .contract import Batch, Method, Step
from .registry import register
from .settings import setting
from .shared.mixing import MixupPairs

_PAIRS_AT_ONCE = 2**22
# The authors' 200 neighbours are this share of a class of CIFAR-100.
_SHARE_OF_A_CLASS = 0.4


def balanced_votes(features: Tensor, bank: Tensor, labels: Tensor, classes: int, k: int) -> Tensor:
    """The `labels` of each sample's `k` nearest in `bank`, over each label's count in it."""
    features, bank = F.normalize(features), F.normalize(bank)
    counts = []
    for part in features.split(max(1, _PAIRS_AT_ONCE // len(bank))):
        nearest = labels[(part @ bank.T).topk(k, sorted=False).indices]
        counts.append(part.new_zeros(len(part), classes).scatter_(1, nearest, 1.0, reduce="add"))
    return torch.cat(counts) / labels.bincount(minlength=classes).clamp(min=1)


def oversampled(indices: Tensor, labels: Tensor) -> Tensor:
    """`indices`, with those of each label repeated until it has about as many as the commonest."""
    counts = labels.bincount()
    times = counts.max() / counts[labels]
    return indices.repeat_interleave((times + torch.rand_like(times)).long())


def _two_layers(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 128))


@register("ssr")
class SSR(Method):
    """Relabels confident samples, and keeps those that neighbours agree with. Feng et al., 2022.

    Neighbours are sought among a fresh draw of `bank` samples, so that the cost grows only in step
    with the data. They are found from unaugmented inputs.
    """

    passes = 4.5
    paper_uses = ("sgd", "strong augmentation")

    theta_r: float = setting(0.9, "confidence that relabels", gt=0, le=1, search=(0.6, 0.99))
    theta_s: float = setting(
        1.0, "least vote for a kept label, over the best vote", ge=0, le=1, search=(0.5, 1)
    )
    lambda_fc: float = setting(1.0, "weight of feature consistency", ge=0, search=(0, 3))
    k: int = setting(200, "neighbours, but at most 40% of a mean class", ge=1, search=(10, 200))
    bank: int = setting(5000, "most samples that vote, or 50 a class if that is more", ge=10)
    alpha: float = setting(4.0, "blends follow Beta(alpha, alpha)", gt=0)

    def setup(self) -> None:
        self.projector = self.task.module(lambda: _two_layers(self.task.num_features))
        self.predictor = self.task.module(lambda: _two_layers(128))

    def steps(self, epoch: int) -> Iterator[Step]:
        task = self.task
        features = task.features(self.network)
        with torch.no_grad():
            logits = self.network.head.eval()(features)
        self.network.head.train()
        kept = self.select(features, logits)
        task.log(kept_share=kept, relabelled_share=self.labels != task.labels)
        chosen = (kept if kept.sum() > 1 else ~kept | kept).nonzero()[:, 0]
        balanced = task.stream(oversampled(chosen, self.labels[chosen]))
        for batch, selected in zip(task.batches(), balanced, strict=False):
            yield Step(self.joint_step, selected, batch)

    def select(self, features: Tensor, logits: Tensor) -> Tensor:
        """Set `labels`, and return a mask of the samples to learn from."""
        classes, (confidence, guesses) = logits.shape[1], logits.softmax(1).max(1)
        self.labels = torch.where(confidence > self.theta_r, guesses, self.task.labels)
        bank = torch.randperm(len(features))[: max(self.bank, 50 * classes)].to(features.device)
        k = min(self.k, max(1, int(_SHARE_OF_A_CLASS * len(bank) / classes)))
        votes = balanced_votes(features, features[bank], self.labels[bank], classes, k)
        return votes.gather(1, self.labels[:, None])[:, 0] >= self.theta_s * votes.amax(1)

    def joint_step(self, selected: Batch, batch: Batch) -> Tensor:
        views = torch.cat([selected.strong_view(), selected.strong_view()])
        targets = F.one_hot(self.labels[selected.indices], self.task.num_classes).repeat(2, 1)
        mix = MixupPairs(targets, self.alpha, favour_own=True)
        loss = F.cross_entropy(self.network(mix(views)), mix(targets.float()))
        if self.lambda_fc:
            with torch.no_grad():
                weak = self.projector(self.network.body(batch.inputs))
            strong = self.predictor(self.projector(self.network.body(batch.strong_view())))
            loss = loss - self.lambda_fc * F.cosine_similarity(strong, weak).mean()
        return self.task.descend(loss, self.network, self.projector, self.predictor)
