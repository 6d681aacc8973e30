"""The built-in backbones' sizes."""

import pytest
import torch
from torch import nn

from dat_bench.conformance.toys import weights
from dat_bench.networks.backbones import BACKBONES, build_head, forward_flops


@pytest.mark.parametrize("name", BACKBONES)
def test_backbones_take_their_smallest_images_and_cifar(name):
    backbone = BACKBONES[name]
    side = backbone.smallest_side or 1
    for shape in ((1, side, side), (3, 32, 32)):
        assert backbone.build(shape)(torch.rand(2, *shape)).shape == (2, backbone.features)


@pytest.mark.parametrize(
    ("name", "shape", "count"),
    [
        ("plain-mlp", (1, 28, 28), 784 * 256 + 256 + 2570),
        # torchvision's counts, with a 3x3 stem and 10 classes.
        ("resnet18", (3, 32, 32), 11_689_512 - 64 * 3 * (49 - 9) - 990 * 513),
        ("resnet34", (3, 32, 32), 21_797_672 - 64 * 3 * (49 - 9) - 990 * 513),
    ],
)
def test_parameter_counts(name, shape, count):
    head = build_head("linear", BACKBONES[name].features, 10)
    assert len(weights(nn.Sequential(BACKBONES[name].build(shape), head))) == count


def test_flops():
    assert forward_flops(BACKBONES["mlp"], (1, 8, 8)) == 2 * (64 * 256 + 256 * 128)
