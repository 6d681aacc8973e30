"""The built-in backbones' sizes."""

import pytest
import torch
from sklearn.datasets import load_sample_image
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


def test_the_whitening_layer_decorrelates_a_photograph_and_learns_nothing():
    photograph = torch.tensor(load_sample_image("china.jpg")).movedim(-1, 0)[None] / 64
    whitening = BACKBONES["whitened-cnn"].build((3, 32, 32))[:2]

    def mean_correlation(channels):
        return (channels.flatten(1).corrcoef() - torch.eye(12)).abs().mean()

    patches = whitening(photograph)[0]
    assert mean_correlation(nn.functional.unfold(photograph, 2)[0]) > 0.8
    assert mean_correlation(patches[:12]) < 0.1
    torch.testing.assert_close(patches[:12], -patches[12:])
    assert not any(each.requires_grad for each in whitening.parameters())
