"""Feature extractors, and the heads that every method puts on them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor, nn

from ..utils.errors import UsageError
from .pretrained import build_pretrained, pretrained, word_embeddings
from .resnets import resnet
from .text_models import WordEmbeddings
from .whitened_cnn import WIDTHS, whitened_cnn

Shape = tuple[int, ...]


class _Flatten(nn.Module):
    """Flattens with the channels last, which is how they lie in memory: no copy either way."""

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.movedim(1, -1).flatten(1)


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    # BatchNorm subtracts any bias before it, so none of these layers has one.
    return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)]


def _mlp(shape: Shape) -> nn.Module:
    return nn.Sequential(_Flatten(), *_dense(math.prod(shape), 256), *_dense(256, 128))


def _plain_mlp(shape: Shape) -> nn.Module:
    return nn.Sequential(_Flatten(), nn.Linear(math.prod(shape), 256), nn.ReLU(inplace=True))


def _projection(shape: Shape) -> nn.Module:
    layer = nn.Linear(math.prod(shape), 256)
    # Under the head's BatchNorm, what is learnt then soon outweighs the random start.
    layer.weight.data /= 10
    return nn.Sequential(_Flatten(), layer)


def _glc_mlp(shape: Shape) -> nn.Module:
    first, second = nn.Linear(math.prod(shape), 128), nn.Linear(128, 128)
    for layer in (first, second):
        nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        nn.init.zeros_(layer.bias)
    return nn.Sequential(_Flatten(), first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True))


def _small_cnn(shape: Shape) -> nn.Module:
    channels, height, width = shape
    layers: list[nn.Module] = []
    for inputs, outputs in ((channels, 16), (16, 32)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, _Flatten(), *_dense(32 * (height // 4) * (width // 4), 128))


def _cnn4(shape: Shape) -> nn.Module:
    channels, height, width = shape
    layers: list[nn.Module] = []
    for inputs, outputs in ((channels, 32), (32, 64)):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        nn.init.kaiming_uniform_(convolution.weight, nonlinearity="relu")
        layers += [convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    linear, *rest = _dense(64 * (height // 4) * (width // 4), 128)
    nn.init.xavier_uniform_(linear.get_parameter("weight"))
    return nn.Sequential(*layers, _Flatten(), linear, *rest)


def _cnn9(shape: Shape) -> nn.Module:
    layers: list[nn.Module] = []
    inputs = shape[0]
    for widths, padding in (((128, 128, 128), 1), ((256, 256, 256), 1), ((512, 256, 128), 0)):
        for outputs in widths:
            layers += [nn.Conv2d(inputs, outputs, 3, padding=padding, bias=False)]
            layers += [nn.BatchNorm2d(outputs), nn.LeakyReLU(0.01, inplace=True)]
            inputs = outputs
        if padding:
            layers += [nn.MaxPool2d(2), nn.Dropout2d(0.25)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


@dataclass(frozen=True)
class Backbone:
    build: Callable[[Shape], nn.Module]
    features: int
    summary: str
    # The shortest image side it takes; 0 if it takes vectors too.
    smallest_side: int = 0
    # Large enough to keep several cores, or most of a GPU, busy.
    heavy: bool = False
    # The values in an image once it has been scaled to the size that the backbone wants.
    enlarged: int = 0
    # For a text encoder, whose stored inputs are token numbers: what embeds them.
    words: Callable[[], WordEmbeddings] | None = None


BACKBONES = {
    "mlp": Backbone(_mlp, 128, "256 and 128 units with BatchNorm"),
    "plain-mlp": Backbone(_plain_mlp, 256, "one layer of 256 units, as in JoCoR"),
    "projection": Backbone(_projection, 256, "one linear layer with small initial weights"),
    "glc-mlp": Backbone(_glc_mlp, 128, "two layers of 128 units, as in GLC"),
    "cnn4": Backbone(_cnn4, 128, "the 4-layer CNN of the robust losses' papers", 4),
    "small-cnn": Backbone(_small_cnn, 128, "two convolutions and 128 units", 4),
    "cnn9": Backbone(_cnn9, 128, "the 9-layer CNN of Co-teaching and DAT", 28, heavy=True),
    "whitened-cnn": Backbone(
        whitened_cnn, WIDTHS[-1], "six wide convolutions behind a whitening layer", 9, heavy=True
    ),
    "resnet18": Backbone(
        partial(resnet, (2, 2, 2, 2), False), 512, "ResNet-18 with a 3x3 stem", 8, heavy=True
    ),
    "preact-resnet18": Backbone(
        partial(resnet, (2, 2, 2, 2), True), 512, "its pre-activation form", 8, heavy=True
    ),
    "preresnet18": Backbone(
        partial(resnet, (2, 2, 2, 2), True, activated_stem=True),
        512,
        "that form with BatchNorm and ReLU after the stem and none at the end, as in DivideMix",
        8,
        heavy=True,
    ),
    "resnet34": Backbone(
        partial(resnet, (3, 4, 6, 3), False), 512, "ResNet-34 with a 3x3 stem", 8, heavy=True
    ),
}


def backbone_named(name: str) -> Backbone:
    return BACKBONES[name] if name in BACKBONES else _pretrained(name)


@cache
def _pretrained(name: str) -> Backbone:
    build, loaded = partial(build_pretrained, name), pretrained(name)
    values = loaded.architecture.values
    words = loaded.words and partial(word_embeddings, name)
    return Backbone(build, loaded.features, name, 0 if words else 4, True, values, words)


def build_head(kind: str, features: int, num_classes: int) -> nn.Module:
    if kind == "linear":
        return nn.Linear(features, num_classes)
    return nn.Sequential(*_dense(features, 64), nn.Linear(64, num_classes))


def check_backbone_fits(backbone: str, dataset: str, shape: Shape) -> None:
    side = backbone_named(backbone).smallest_side
    if min(shape[1:], default=0) < side:
        raise UsageError(
            f"Backbone {backbone!r} needs images of at least {side}x{side}, but {dataset} has "
            f"{'x'.join(map(str, shape[1:])) or 'vectors'}. Choose another --backbone."
        )
    try:
        forward_flops(backbone_named(backbone), shape)
    except Exception as error:  # A plugin's code may raise anything.
        cause = " ".join(str(error).split())
        raise UsageError(f"Backbone {backbone!r} fails on {dataset}: {cause}.") from error


@cache
def forward_flops(backbone: Backbone, shape: Shape) -> int:
    """Floating-point operations in the matrix products of one sample's forward pass."""
    counts = []

    def count(layer: nn.Module, _: object, output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            counts.append(2 * output.numel() * layer.weight[0].numel())

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        body = backbone.build(shape).eval()
        for layer in body.modules():
            layer.register_forward_hook(count)
        sample = torch.zeros(1, *shape)
        features = tuple(body(backbone.words()(sample) if backbone.words else sample).shape[1:])
    if features != (backbone.features,):
        raise ValueError(f"it gives features shaped {features}, not ({backbone.features},)")
    return sum(counts)
