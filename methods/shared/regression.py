"""A logistic regression whose penalty is chosen by its loss on held-out labels."""

import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# As scikit-learn's alpha, for inputs whose mean square is 1. It tries them until the loss rises.
PENALTIES = np.logspace(4, -2, 13)
# Of more values than this, a part of the samples is used.
MOST_VALUES, ITERATIONS = 50_000_000, 100
# What a class with no training sample gets.
_NEVER = -30.0


class Regression(NamedTuple):
    weight: Tensor
    bias: Tensor
    penalty: float


def regressions(
    inputs: Tensor, labels: Tensor, classes: int, penalties: Iterable[float]
) -> Iterator[Regression]:
    """One for each penalty, each started from the last. All tensors are on the CPU."""
    from sklearn.exceptions import ConvergenceWarning  # Slow to import.
    from sklearn.linear_model import LogisticRegression

    if len(labels.unique()) < 2:
        yield Regression(torch.zeros(classes, inputs.shape[1]), torch.zeros(classes), 1)
        return
    mean = inputs.mean(0)
    size = (inputs - mean).square().mean().sqrt().clamp(min=1e-12)
    scaled = ((inputs - mean) / size).numpy()
    model = LogisticRegression(warm_start=True, max_iter=ITERATIONS)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(alpha=penalty).fit(scaled, labels.numpy())
        weight, bias = torch.zeros(classes, len(mean)), torch.full((classes,), _NEVER)
        bias[model.classes_] = 0
        fitted = model.classes_[-len(model.coef_) :]  # For two classes, there is one row.
        weight[fitted] = torch.tensor(model.coef_).float() / size
        bias[fitted] = torch.tensor(model.intercept_).float() - weight[fitted] @ mean
        yield Regression(weight, bias, penalty)


def best_regression(
    inputs: Tensor, labels: Tensor, held_inputs: Tensor, held_labels: Tensor, classes: int
) -> Regression:
    tried: list[tuple[float, Regression]] = []
    for each in regressions(inputs, labels, classes, PENALTIES):
        loss = F.cross_entropy(F.linear(held_inputs, each.weight, each.bias), held_labels)
        if tried and loss > tried[-1][0]:
            break
        tried.append((float(loss), each))
    return tried[-1][1]
