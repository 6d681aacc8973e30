"""Frozen models whose linear layers multiply in 8-bit integers, on x86 processors."""

import copy
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

# Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit weights would overflow.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 254
_LEAST_RANGE = 1e-12


def supports_int8() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and torch.backends.mkldnn.is_available()


class _Int8Linear(nn.Module):
    """Each token is rounded on a scale of its own, so no sample's result depends on its batch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        # Some models look at these, or use them without calling the layer.
        self.weight, self.bias = layer.weight, layer.bias
        weight = layer.weight.detach()
        self._scales = weight.abs().amax(1).clamp(min=_LEAST_RANGE) / _LARGEST_WEIGHT
        rounded = (weight / self._scales[:, None]).round()
        self._packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)
        self._row_sums = rounded.sum(1) * self._scales
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, inputs: Tensor) -> Tensor:
        lowest = inputs.amin(-1, keepdim=True)
        step = (inputs.amax(-1, keepdim=True) - lowest).clamp_(min=_LEAST_RANGE) / _LARGEST_INPUT
        zero = (-lowest / step).round_()
        # A cast cuts the fraction off, so a half is added. Through int16 it is far quicker.
        rounded = inputs.mul(1 / step).add_(zero + 0.5).short().to(torch.uint8)
        weights = self._packed, self._scales, self._zeros
        product = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        ).addcmul_(zero, self._row_sums, value=-1)
        if self.bias is None:
            return product.mul_(step)
        return torch.addcmul(self.bias, product, step, out=product)


_copies: WeakKeyDictionary[nn.Module, nn.Module] = WeakKeyDictionary()


def in_int8(model: nn.Module) -> nn.Module:
    """A copy of a frozen model, made once. Other kinds of layer stay in float32."""
    if model not in _copies:
        parts: dict[int, Any] = {id(each): each for each in model.parameters()}
        parts |= {id(e): _Int8Linear(e) for e in model.modules() if type(e) is nn.Linear}
        _copies[model] = copy.deepcopy(model, parts)
    return _copies[model]
