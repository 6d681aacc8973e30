"""timm's pretrained models as backbones, each behind its own preprocessing."""

import copy
import math
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import BaseModel
from torch import Tensor, nn

from ..config.recipe import PRETRAINED
from ..utils.errors import UsageError, one_line
from ..utils.hashing import array_digest


class Architecture(BaseModel, frozen=True):
    """All but the weights: enough to build the model with no download."""

    name: str
    # Images are scaled so that their shorter side is `scale`, then cropped to `side`.
    side: int
    scale: int
    crop: Literal["center", "squash", "border"]
    filter: Literal["bicubic", "bilinear"]
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    # The model is built for one input size, as vision transformers are.
    sized: bool

    @property
    def values(self) -> int:
        """How many values one image has, as the model sees it."""
        return len(self.mean) * self.side**2

    def build(self, shape: tuple[int, ...], model: nn.Module | None = None) -> nn.Module:
        if model is None:
            require_timm()
            import timm

            # Only a built-in architecture: other names would reach a hub or a file.
            if not re.fullmatch(r"\w+", self.name) or not timm.is_model(self.name):
                raise UsageError(f"This timm has no architecture {self.name!r}. Upgrade it.")
            size = self.side if self.sized else None
            model = timm.create_model(self.name, num_classes=0, img_size=size)
        return nn.Sequential(_Presentation(self, shape), model)


class _Presentation(nn.Module):
    """Scales, crops and normalises [0, 1] images on the device, so small ones are stored small."""

    rows: Tensor
    columns: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, wanted: Architecture, shape: tuple[int, ...]) -> None:
        super().__init__()
        channels, *sides = shape
        if channels not in (1, len(wanted.mean)):
            raise ValueError(f"it takes {len(wanted.mean)} channels or one, not {channels}")
        for name, side in zip(("rows", "columns"), sides, strict=True):
            scaled = (
                int(wanted.scale * side / min(sides)) if wanted.crop == "center" else wanted.scale
            )
            # Resizing is linear, so a matrix product does it, far quicker than `interpolate`.
            identity = torch.eye(side)[None, None]
            matrix = F.interpolate(identity, (scaled, side), mode=wanted.filter, antialias=True)
            margin = round((scaled - wanted.side) / 2)
            self.register_buffer(name, matrix[0, 0, margin : margin + wanted.side], False)
        for name in ("mean", "deviation"):
            self.register_buffer(name, torch.tensor(getattr(wanted, name))[:, None, None], False)

    def forward(self, images: Tensor) -> Tensor:
        resized = (self.rows @ (images @ self.columns.T)).clamp_(0, 1)
        normalised = ((resized - self.mean) / self.deviation).to(resized.dtype)
        return normalised.contiguous(memory_format=torch.channels_last)


@dataclass(frozen=True, eq=False)
class Pretrained:
    architecture: Architecture
    model: nn.Module
    features: int

    @cached_property
    def weights_digest(self) -> str:
        return array_digest(*(each.numpy() for each in self.model.state_dict().values()))[:8]


def require_timm() -> None:
    if find_spec("timm") is None:
        raise UsageError("Pretrained backbones need timm: pip install timm")


@cache
def pretrained(backbone: str) -> Pretrained:
    """`timm:NAME`, or `timm:NAME@SIDE` for another input size than the model's own."""
    require_timm()
    import timm
    from timm.data.config import resolve_model_data_config

    name, *asked = re.split(r"@(\d{1,4})$", backbone.removeprefix(PRETRAINED))
    size = int(asked[0]) if asked else None
    try:
        with torch.random.fork_rng(devices=[]):
            model: Any = timm.create_model(name, pretrained=True, num_classes=0)
            config = resolve_model_data_config(model)
            sized = bool(size and model.pretrained_cfg.get("fixed_input_size"))
    except Exception as error:  # timm and the hub raise all kinds.
        raise UsageError(
            f"Cannot load the pretrained model {name!r} ({one_line(error)[:200]}). Check its name "
            "with timm.list_pretrained(); its first use needs the Hugging Face hub."
        ) from None
    side = size or config["input_size"][-1]
    patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            if sized:
                model = timm.create_model(name, pretrained=True, num_classes=0, img_size=size)
            features = model.eval()(torch.zeros(1, len(config["mean"]), side, side)).shape[1]
    except Exception as error:  # Each model refuses a size in its own way.
        sizes = f"a multiple of {patch[0]}" if isinstance(patch, tuple) else "a larger one"
        raise UsageError(
            f"{name} cannot take images of {side}x{side} ({one_line(error)[:200]}). Leave "
            f"--image-size out, or give {sizes}."
        ) from None
    architecture = Architecture(
        name=model.pretrained_cfg["architecture"],
        side=side,
        scale=max(side, math.floor(side / config["crop_pct"])),
        crop=config["crop_mode"],
        filter="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        mean=config["mean"],
        deviation=config["std"],
        sized=sized,
    )
    return Pretrained(architecture, model, features)


def build_pretrained(backbone: str, shape: tuple[int, ...]) -> nn.Module:
    loaded = pretrained(backbone)
    return loaded.architecture.build(shape, copy.deepcopy(loaded.model).train())
