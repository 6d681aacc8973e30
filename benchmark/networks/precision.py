"""Networks that compute in bfloat16 and answer in float32, so that every loss is in float32."""

import torch
from torch import Tensor, nn

from ..methods import Network


def _in_bfloat16(inputs: Tensor, *modules: nn.Module) -> Tensor:
    # Each weight is used once, and a cached cast would go stale in a recorded step.
    with torch.autocast(inputs.device.type, torch.bfloat16, cache_enabled=False):
        for module in modules:
            inputs = module(inputs)
    return inputs.float()


class Bfloat16Module(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, inputs: Tensor) -> Tensor:
        return _in_bfloat16(inputs, self.inner)


class Bfloat16Network(Network):
    """Spares the features a round trip through float32 on their way to the head."""

    def forward(self, inputs: Tensor) -> Tensor:
        body, head = self.body, self.head
        if isinstance(body, Bfloat16Module) and isinstance(head, Bfloat16Module):
            return _in_bfloat16(inputs, body.inner, head.inner)
        return head(body(inputs))  # The method put in a part of its own.


def at_precision(module: nn.Module, dtype: torch.dtype) -> nn.Module:
    module.to(memory_format=torch.channels_last)
    return Bfloat16Module(module) if dtype == torch.bfloat16 else module


def unwrapped(module: nn.Module) -> nn.Module:
    return module.inner if isinstance(module, Bfloat16Module) else module


def joined(body: nn.Module, head: nn.Module) -> Network:
    return (Bfloat16Network if isinstance(body, Bfloat16Module) else Network)(body, head)
