"""The choice among methods and a logistic regression, by the same noisy validation labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.ridge import temperature
from .best_epoch import Fitted

REGRESSION = "logistic regression"


@dataclass(frozen=True)
class Selection:
    # By name, the factor on the mean of its splits' logits. The model is the sum.
    parts: dict[str, float]
    # By name, the agreement with the validation labels of all splits, in percent.
    tried: dict[str, float | None]

    @property
    def name(self) -> str:
        return " + ".join(self.parts)

    def test_logits(self, fits: dict[str, list[Fitted]]) -> Tensor:
        means = {
            name: torch.stack([e.test_logits for e in fits[name]]).mean(0) for name in self.parts
        }
        return torch.stack([self.parts[name] * each for name, each in means.items()]).sum(0)


def select(fits: dict[str, list[Fitted]]) -> Selection:
    """The best method, the regression or, unless either is clearly better, the two together."""
    logits = {name: torch.cat([each.val_logits for each in found]) for name, found in fits.items()}
    labels = torch.cat([each.val_labels for each in next(iter(fits.values()))])
    hits = {name: (each.argmax(1) == labels).double() for name, each in logits.items()}
    method = max((each for each in fits if each != REGRESSION), key=lambda each: hits[each].sum())
    parts = {method: 1.0}
    if REGRESSION in fits:
        # A robust loss gives far larger logits than a regression, so each is calibrated first.
        targets = np.zeros(logits[method].shape, np.float32)
        targets[np.arange(len(labels)), labels] = 1
        both = {e: temperature(logits[e].numpy(), targets)[1] / 2 for e in (method, REGRESSION)}
        joint = (both[method] * logits[method] + both[REGRESSION] * logits[REGRESSION]).argmax(
            1
        ) == labels
        best = max(both, key=lambda each: hits[each].sum())
        lead = hits[best] - joint.double()
        parts = {best: 1.0} if lead.sum() > 2 * lead.square().sum().sqrt() else both
        hits[" + ".join(both)] = joint.double()
    tried = {name: round(100 * float(e.mean()), 4) if len(e) else None for name, e in hits.items()}
    return Selection(parts, tried)
