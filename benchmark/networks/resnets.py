"""ResNets for small images: a 3x3 stem and no first pooling."""

from itertools import pairwise

from torch import Tensor, nn


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, preactivated: bool) -> None:
        super().__init__()
        self.projects = inputs != outputs
        stride = 2 if self.projects else 1
        residual = [_conv(inputs, outputs, 3, stride), *_activation(outputs)]
        residual.append(_conv(outputs, outputs))
        shortcut = [_conv(inputs, outputs, 1, stride)] if self.projects else []
        if not preactivated:
            residual.append(nn.BatchNorm2d(outputs))
            shortcut += [nn.BatchNorm2d(outputs)] if self.projects else []
        self.before = nn.Sequential(*_activation(inputs)) if preactivated else nn.Identity()
        self.residual = nn.Sequential(*residual)
        self.shortcut = nn.Sequential(*shortcut)
        self.after = nn.Identity() if preactivated else nn.ReLU(inplace=True)

    def forward(self, inputs: Tensor) -> Tensor:
        activated = self.before(inputs)
        skipped = self.shortcut(activated) if self.projects else inputs
        return self.after(self.residual(activated) + skipped)


def resnet(
    blocks: tuple[int, ...],
    preactivated: bool,
    shape: tuple[int, ...],
    activated_stem: bool = False,
) -> nn.Module:
    ends_activated = preactivated and not activated_stem
    widths = [64 << stage for stage, count in enumerate(blocks) for _ in range(count)]
    layers = [_conv(shape[0], 64), *([] if ends_activated else _activation(64))]
    layers += [_Block(*sizes, preactivated) for sizes in pairwise([64, *widths])]
    layers += _activation(512) if ends_activated else []
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
