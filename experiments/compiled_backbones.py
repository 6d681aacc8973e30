"""A plugin that puts backbones through `torch.compile`, to time them beside the plain ones."""

import torch
from torch import nn

from dat_bench import register_backbone
from dat_bench.networks.backbones import BACKBONES


class Compiled(nn.Module):
    """Scoring stays uncompiled, since its batches have other sizes."""

    def __init__(self, name, shape):
        super().__init__()
        self.plain = BACKBONES[name].build(shape)
        self.compiled = torch.compile(self.plain.forward, dynamic=False)

    def forward(self, inputs):
        return self.compiled(inputs) if self.training else self.plain(inputs)


def register_compiled(name):
    @register_backbone(f"compiled-{name}", features=BACKBONES[name].features, heavy=True)
    def build(shape):
        return Compiled(name, shape)


for each in ("cnn9", "preact-resnet18"):
    register_compiled(each)
