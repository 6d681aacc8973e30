"""Scores on data that the method never holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dat_bench.methods import Predictor
from dat_bench.training.batches import Samples


class Diverged(ArithmeticError):
    """Training produced numbers that are not finite."""


@torch.no_grad()
def outputs(functions: Sequence[Predictor], samples: Samples) -> Tensor:
    """Each function's output for every sample: (functions, samples, width)."""
    pieces = [torch.stack([each(chunk) for each in functions]) for chunk in samples.chunks()]
    return torch.cat(pieces, dim=1)


def accuracy(predictors: Sequence[Predictor], samples: Samples) -> float | None:
    """Percent agreement with the samples' labels, averaged over predictors."""
    if not len(samples):
        return None
    logits = outputs(predictors, samples)
    if not logits.isfinite().all():
        raise Diverged("predictions are not finite")
    hits = logits.argmax(2) == samples.labels
    return round(100 * int(hits.sum()) / hits.numel(), 4)


@dataclass(frozen=True)
class Scorer:
    test: Samples
    val: Samples
    # Training samples whose given label is wrong, carrying that wrong label.
    mislabelled: Samples

    def __call__(self, predictors: Sequence[Predictor]) -> dict[str, float | None]:
        return {
            "test_acc": accuracy(predictors, self.test),
            "val_acc": accuracy(predictors, self.val),
            "memorised": accuracy(predictors, self.mislabelled),
        }
