"""Choosing samples by class, and averaging over those that were chosen."""

import torch
from torch import Tensor


def smallest_in_each_class(values: Tensor, labels: Tensor, count: int) -> Tensor:
    """A mask of the `count` lowest values under each label, or of all where a label has fewer."""
    order = values.argsort(stable=True)
    order = order[labels[order].argsort(stable=True)]
    ordered = labels[order]
    ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(ordered, ordered)
    return torch.zeros_like(labels, dtype=torch.bool).scatter(0, order, ranks < count)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Over the rows in `mask`, or 0 if it has none. Shapes stay fixed, as a recorded step needs."""
    weights = mask.to(values.dtype)
    return weights @ values / weights.sum().clamp(min=1)
