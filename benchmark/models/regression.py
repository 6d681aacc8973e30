"""A logistic regression on a run's inputs, with its penalty chosen on noisy validation labels."""

import torch.nn.functional as F
from torch import Tensor

from ..methods.shared.regression import ITERATIONS, MOST_VALUES, PENALTIES, best_regression
from ..training.batches import Samples
from ..training.train_run import Run
from .best_epoch import Fitted


def regression_cost(samples: int, width: int, classes: int) -> float:
    """In floating-point operations, for about half of the penalties."""
    return 4 * min(samples * width, MOST_VALUES) * classes * ITERATIONS * len(PENALTIES) / 2


def _on_cpu(samples: Samples) -> tuple[Tensor, Tensor]:
    return samples.inputs(slice(None)).float().cpu(), samples.labels.cpu()


def fit_regression(run: Run) -> Fitted:
    train = run.task.samples
    train = train[:: len(train) * train.stored.shape[1] // MOST_VALUES + 1]
    val, test = _on_cpu(run.scorer.val), _on_cpu(run.scorer.test)
    weight, bias, _ = best_regression(*_on_cpu(train), *val, run.task.num_classes)
    logits = (F.linear(inputs, weight, bias) for inputs, _ in (val, test))
    return Fitted.of(run, [{"weight": weight, "bias": bias}], 0, *logits)
