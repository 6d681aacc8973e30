"""The audit as a part of one run, and the short trainings that an audit of pixels rests on."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ..auditing.features import centred
from ..auditing.label_issues import find_label_issues
from ..auditing.probabilities import FOLDS, out_of_sample_probabilities
from ..config.recipe import Recipe
from ..data.splits import stratified_order
from ..methods import METHODS
from ..methods.shared.estimation import all_but

if TYPE_CHECKING:
    from .task import TrainingTask

# A round of cross-validation each. GCE resists wrong labels; CE is quick to learn rare classes.
ROUNDS: tuple[tuple[str, dict[str, float]], ...] = (("ce", {}), ("gce", {"q": 0.7}))
# Networks learn the right labels before the wrong ones, so each trains only briefly.
_SHARE_OF_EPOCHS, _FEWEST_STEPS = 0.2, 250


def fold_epochs(recipe: Recipe, samples: int) -> int:
    steps = recipe.steps_per_epoch(samples * (FOLDS - 1) // FOLDS)
    epochs = max(int(_SHARE_OF_EPOCHS * recipe.epochs), math.ceil(_FEWEST_STEPS / steps))
    return min(epochs, recipe.epochs)


def audit_labels(task: TrainingTask, recipe: Recipe, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """Implements `Task.audit`, from the task's own samples and no others."""
    samples, labels = task.samples, task.labels.cpu().numpy()
    if samples.stored.ndim > 2 or samples.scaling.words:
        probabilities = _cross_validated(task, fold_epochs(recipe, len(labels)), seed).cpu().numpy()
    else:
        rows = samples.rows.cpu().numpy()
        features = centred(samples.stored.cpu().numpy()[rows], recipe.normalise)
        groups = None if samples.groups is None else samples.groups[rows]
        probabilities = out_of_sample_probabilities(
            features, labels, task.num_classes, groups, seed=seed
        )
    found = find_label_issues(probabilities, labels)
    scores, suggestions, flagged = (
        torch.tensor(each, device=task.labels.device)
        for each in (found.scores, found.suggestions, found.flagged)
    )
    return scores, suggestions, flagged


def _cross_validated(task: TrainingTask, epochs: int, seed: int) -> Tensor:
    rng, labels = np.random.default_rng(seed), task.labels
    logits = torch.zeros(len(labels), task.num_classes, device=labels.device)
    for name, settings in ROUNDS:
        order = torch.from_numpy(stratified_order(labels.cpu().numpy(), rng)).to(labels.device)
        for held in task.split(order, FOLDS):
            method = METHODS[name](**settings)
            task.rehearse(method, all_but(task, held), epochs=epochs)
            logits[held] += task.logits(method.network, held) / len(ROUNDS)
    return logits.softmax(1)
