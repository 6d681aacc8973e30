"""A logistic regression on a run's inputs, with its penalty chosen on noisy validation labels."""

import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..training.batches import Samples
from ..training.train_run import Run
from .best_epoch import Fitted

# As scikit-learn's alpha, for inputs whose mean square is 1. It tries them until the loss rises.
_PENALTIES = np.logspace(4, -2, 13)
_MOST_VALUES, _ITERATIONS = 50_000_000, 100
# What a class with no training sample gets.
_NEVER = -30.0


def regression_cost(samples: int, width: int, classes: int) -> float:
    """In floating-point operations, for about half of the penalties."""
    return 4 * min(samples * width, _MOST_VALUES) * classes * _ITERATIONS * len(_PENALTIES) / 2


def _inputs(samples: Samples) -> Tensor:
    return samples.inputs(slice(None)).float().cpu()


def fit_regression(run: Run) -> Fitted:
    from sklearn.exceptions import ConvergenceWarning  # Slow to import.
    from sklearn.linear_model import LogisticRegression

    train, classes = run.task.samples, run.task.num_classes
    train = train[:: len(train) * train.stored.shape[1] // _MOST_VALUES + 1]
    inputs, val = _inputs(train), _inputs(run.scorer.val)
    mean = inputs.mean(0)
    size = (inputs - mean).square().mean().sqrt().clamp(min=1e-12)
    scaled, labels = ((inputs - mean) / size).numpy(), train.labels.cpu().numpy()
    model = LogisticRegression(warm_start=True, max_iter=_ITERATIONS)
    tried: list[tuple[float, Tensor, Tensor]] = []
    for penalty in _PENALTIES if len(np.unique(labels)) > 1 else ():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(alpha=penalty).fit(scaled, labels)
        weight, bias = torch.zeros(classes, len(mean)), torch.full((classes,), _NEVER)
        bias[model.classes_] = 0
        fitted = model.classes_[-len(model.coef_) :]  # For two classes, there is one row.
        weight[fitted] = torch.tensor(model.coef_).float() / size
        bias[fitted] = torch.tensor(model.intercept_).float() - weight[fitted] @ mean
        loss = F.cross_entropy(F.linear(val, weight, bias), run.scorer.val.labels.cpu())
        if tried and loss > tried[-1][0]:
            break
        tried.append((float(loss), weight, bias))
    weight, bias = (
        tried[-1][1:] if tried else (torch.zeros(classes, len(mean)), torch.zeros(classes))
    )
    logits = (F.linear(each, weight, bias) for each in (val, _inputs(run.scorer.test)))
    return Fitted.of(run, [{"weight": weight, "bias": bias}], 0, *logits)
