import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method
from .registry import register
from .settings import setting
from .shared.mixing import MixupPairs


@register("mixup")
class Mixup(Method):
    """Trains on blends of pairs of samples and of their labels. Zhang et al., 2018."""

    paper_uses = ("sgd",)

    alpha: float = setting(1.0, "blends follow Beta(alpha, alpha)", gt=0, search=(0.2, 32))

    def step(self, batch: Batch) -> Tensor:
        mix = MixupPairs(batch.labels, self.alpha)
        targets = mix(F.one_hot(batch.labels, self.task.num_classes).float())
        loss = F.cross_entropy(self.network(mix(batch.inputs)), targets)
        return self.task.descend(loss, self.network)
