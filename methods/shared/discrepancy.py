"""DAT's L_dis between the logits of two heads: the paper's, its parts, and the authors' code's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

DiscrepancyName = Literal["paper", "entropy", "jsd", "march", "may"]


def _entropy(log_p: Tensor) -> Tensor:
    return -(log_p.exp() * log_p).sum(1).mean()


def _paper(first: Tensor, second: Tensor, jsd: float = 1, entropy: float = 1) -> Tensor:
    """JSD(p, q) + H(p) + H(q), where JSD(p, q) = H((p + q) / 2) - (H(p) + H(q)) / 2."""
    log_p, log_q = first.log_softmax(1), second.log_softmax(1)
    mixed = _entropy(torch.logaddexp(log_p, log_q) - math.log(2))
    return jsd * mixed + (entropy - jsd / 2) * (_entropy(log_p) + _entropy(log_q))


def _authors(first: Tensor, second: Tensor, axis: int) -> Tensor:
    """Symmetric KL after a second softmax, summed over the batch, plus mean -a ln a of each."""
    a, b = first.softmax(axis), second.softmax(axis)
    log_a, log_b = a.log_softmax(1), b.log_softmax(1)
    symmetric_kl = ((log_a.exp() - log_b.exp()) * (log_a - log_b)).sum()
    return symmetric_kl - (a * (a + 1e-6).log() + b * (b + 1e-6).log()).mean()


DISCREPANCIES: dict[DiscrepancyName, Callable[[Tensor, Tensor], Tensor]] = {
    "paper": _paper,
    "entropy": partial(_paper, jsd=0),
    "jsd": partial(_paper, entropy=0),
    "march": partial(_authors, axis=1),  # Their code of March 2021: softmax over classes.
    "may": partial(_authors, axis=0),  # Since May 2021: over the batch.
}
