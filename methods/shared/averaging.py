"""A moving average of a network's weights."""

import copy
from typing import Self

import torch
from torch import Tensor, nn


class Averaged(nn.Module):
    """It starts as a copy of `network`, takes no gradient, and stays in evaluation mode."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).requires_grad_(False)
        self.decay = decay
        self.eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def update(self, network: nn.Module) -> None:
        """Move the weights, and BatchNorm's statistics with them, towards those of `network`."""
        ours, theirs = ([*e.parameters(), *e.buffers()] for e in (self.network, network))
        for average, now in zip(ours, theirs, strict=True):
            if average.is_floating_point():
                average.lerp_(now, 1 - self.decay)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(inputs)
