"""What can be learned about the noise from the noisy labels alone."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ce import CrossEntropy
from ..contract import Network, Task


def random_folds(task: Task, count: int) -> tuple[Tensor, ...]:
    return task.split(torch.randperm(len(task.labels), device=task.labels.device), count)


def all_but(task: Task, held_out: Tensor) -> Tensor:
    return torch.ones_like(task.labels).index_fill(0, held_out, 0).nonzero()[:, 0]


def early_stopped(task: Task, held_out: Tensor) -> Network:
    """CE trained on all other samples, as it was when its loss on `held_out` was lowest."""
    auxiliary = CrossEntropy()

    def held_out_loss() -> float:
        return F.cross_entropy(
            task.logits(auxiliary.network, held_out), task.labels[held_out]
        ).item()

    task.rehearse(auxiliary, all_but(task, held_out), held_out_loss)
    return auxiliary.network


def confident_disagreement(probabilities: Tensor, labels: Tensor) -> float:
    """Among samples that some class claims with confidence, the share that bear another label.

    A class's threshold is its mean probability over the samples labelled with it, as in
    confident learning. Each label counts by its frequency, however few of it are claimed.
    """
    given = F.one_hot(labels, probabilities.shape[1]).float()
    thresholds = ((probabilities * given).sum(0) / given.sum(0)).nan_to_num(2)
    claimed = (probabilities >= thresholds - 1e-6).any(1).float()
    disputed = claimed * (probabilities.argmax(1) != labels)
    return float(given.mean(0) @ ((disputed @ given) / (claimed @ given).clamp(min=1)))


def estimate_noise_rate(task: Task) -> float:
    """From a fifth of the samples, judged by a network that did not train on them."""
    held_out = random_folds(task, 5)[0]
    probabilities = task.logits(early_stopped(task, held_out), held_out).softmax(1)
    return confident_disagreement(probabilities, task.labels[held_out])
