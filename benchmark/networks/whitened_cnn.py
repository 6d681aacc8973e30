"""A shallow, wide network that trains in few epochs, after KellerJordan/cifar10-airbench."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTHS = (64, 256, 256)
# Keeps the faintest patterns, which are mostly compression noise, from being amplified.
_LEAST_VARIANCE = 5e-4


def _cosines(size: int) -> Tensor:
    """The orthonormal basis of the discrete cosine transform, one vector a row."""
    steps = torch.arange(size)
    return F.normalize(torch.cos(math.pi * steps[:, None] * (steps + 0.5) / size))


def _whitening(channels: int) -> list[nn.Module]:
    """Each 2x2 patch in a basis that decorrelates photographs, at unit variance, with both signs.

    Cosines across colour, height and width are close to the principal components of any
    photographs. So the layer needs no data to be built, and it learns nothing.
    """
    basis = torch.kron(_cosines(channels), torch.kron(_cosines(2), _cosines(2)))
    layer = nn.Conv2d(channels, 2 * len(basis), 2, bias=False).requires_grad_(False)
    layer.weight.copy_(torch.cat([basis, -basis]).view_as(layer.weight))
    return [layer, nn.BatchNorm2d(2 * len(basis), _LEAST_VARIANCE, affine=False), nn.GELU()]


def _convolution(inputs: int, outputs: int) -> nn.Module:
    """Its first filters start as the identity, which does the work of a residual connection."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight.data[:inputs])
    return layer


def whitened_cnn(shape: tuple[int, ...]) -> nn.Module:
    layers = _whitening(shape[0])
    for inputs, outputs in pairwise([8 * shape[0], *WIDTHS]):
        layers += [_convolution(inputs, outputs), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(outputs), nn.GELU(), _convolution(outputs, outputs)]
        layers += [nn.BatchNorm2d(outputs), nn.GELU()]
    # Not adaptive pooling, whose gradient does not repeat exactly on a GPU.
    remaining = (shape[1] - 1) // 8, (shape[2] - 1) // 8
    return nn.Sequential(*layers, nn.MaxPool2d(remaining), nn.Flatten())
