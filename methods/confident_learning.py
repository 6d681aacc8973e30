from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .contract import Batch, Method, Step
from .registry import register
from .settings import setting
from .shared.estimation import early_stopped, random_folds


def sample_weights(probabilities: Tensor, labels: Tensor) -> Tensor:
    """0 for a label that cleanlab flags; else 1 / P(label kept | true class), for balance."""
    from cleanlab import count, filter

    # cleanlab numbers only the classes that have samples.
    present, renumbered = labels.unique(return_inverse=True)
    if len(present) < 2:
        return torch.ones(len(labels), device=labels.device)
    given = renumbered.cpu().numpy()
    scores = F.normalize(probabilities[:, present].double(), p=1).cpu().numpy()
    flagged = filter.find_label_issues(given, scores, n_jobs=1)
    _, noise_matrix, _, _ = count.estimate_py_and_noise_matrices_from_probabilities(
        given, scores, converge_latent_estimates=False
    )
    weights = ~flagged / noise_matrix.diagonal().clip(min=1e-3)[given]
    return torch.tensor(weights, dtype=torch.float32, device=labels.device)


@register("confident-learning")
class ConfidentLearning(Method):
    """Drops the labels that cross-validation disputes, then trains anew. Northcutt et al., 2021.

    Each fold's network is stopped early by its held-out loss, since a memorising one gives poor
    probabilities. The weights are scaled to a mean of 1, to leave the learning rate as it is.
    """

    passes = 5
    requires = ("cleanlab",)

    folds: int = setting(5, "folds of the cross-validation", ge=2, le=10, search=(3, 10))

    def setup(self) -> None:
        task = self.task
        probabilities = torch.empty(len(task.labels), task.num_classes, device=task.labels.device)
        for fold in random_folds(task, self.folds):
            probabilities[fold] = task.logits(early_stopped(task, fold), fold).softmax(1)
        self.self_confidence = probabilities.gather(1, task.labels[:, None])[:, 0]
        weights = sample_weights(probabilities, task.labels)
        self.kept = weights.nonzero()[:, 0]
        self.weights = weights / weights[self.kept].mean()

    def steps(self, epoch: int) -> Iterator[Step]:
        self.task.log(kept_share=len(self.kept) / len(self.task.labels))
        for batch in self.task.batches(self.kept):
            yield Step(self.step, batch)

    def step(self, batch: Batch) -> Tensor:
        losses = F.cross_entropy(self.network(batch.inputs), batch.labels, reduction="none")
        return self.task.descend((losses * self.weights[batch.indices]).mean(), self.network)

    def label_scores(self) -> Tensor:
        """cleanlab's default ranking, from the folds' probabilities."""
        return -self.self_confidence
