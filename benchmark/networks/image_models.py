"""Pretrained image models, from timm or the Hugging Face hub, each behind its own preprocessing."""

import math
import re
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import BaseModel
from torch import Tensor, nn

from ..utils.errors import UsageError, one_line
from . import hub

_PIL_BILINEAR = 2


class ImageArchitecture(BaseModel, frozen=True):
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
    # Of a Hugging Face model. Without it, `name` is an architecture of timm.
    config: dict[str, Any] | None = None

    @property
    def values(self) -> int:
        """How many values one image has, as the model sees it."""
        return len(self.mean) * self.side**2

    def build(self, shape: tuple[int, ...], model: nn.Module | None = None) -> nn.Module:
        if model is None and self.config:
            model = _Pooled(hub.model_from(self.config))
        elif model is None:
            timm = hub.imported("timm")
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

    def __init__(self, wanted: ImageArchitecture, shape: tuple[int, ...]) -> None:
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


class _Pooled(nn.Module):
    """One vector for each image, from a Hugging Face model."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        found = self.model(pixel_values=images)
        if (pooled := found.get("pooler_output")) is not None:
            return pooled.flatten(1)
        hidden = found.last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))


def timm_model(name: str, size: int | None) -> tuple[ImageArchitecture, nn.Module]:
    timm = hub.imported("timm")
    try:
        known = timm.get_pretrained_cfg(name, allow_unregistered=True)
        sized = bool(size and known and known.fixed_input_size)
        model = timm.create_model(
            name, pretrained=True, num_classes=0, img_size=size if sized else None
        )
        if size and not sized and model.pretrained_cfg.get("fixed_input_size"):
            model = timm.create_model(name, pretrained=True, num_classes=0, img_size=size)
            sized = True
    except Exception as error:  # timm and the hub raise all kinds.
        raise UsageError(
            f"Cannot load the pretrained model {name!r}{f' at {size} pixels' * bool(size)} "
            f"({one_line(error)[:200]}). Check its name with timm.list_pretrained(); its first use "
            "needs the Hugging Face hub."
        ) from None
    config = timm.data.resolve_model_data_config(model)
    side = size or config["input_size"][-1]
    architecture = ImageArchitecture(
        name=model.pretrained_cfg["architecture"],
        side=side,
        scale=max(side, math.floor(side / config["crop_pct"])),
        crop=config["crop_mode"],
        filter="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        mean=config["mean"],
        deviation=config["std"],
        sized=sized,
    )
    return architecture, model


def hub_image_model(name: str, model: Any, size: int | None) -> tuple[ImageArchitecture, nn.Module]:
    processor = hub.load("AutoImageProcessor", name, ("preprocessor_config.json",)).to_dict()
    resized = _side(processor["size"])
    cropped = _side(processor["crop_size"]) if processor.get("do_center_crop") else resized
    side, share = size or cropped, processor.get("crop_pct") or cropped / resized
    if side != cropped or side != getattr(model.config, "image_size", side):
        _resample_positions(model, side)
    keeps_shape = isinstance(processor["size"], int) or processor["size"].get("shortest_edge")
    normalised = processor.get("do_normalize")
    architecture = ImageArchitecture(
        name=model.config.model_type,
        side=side,
        scale=max(side, math.floor(side / share)),
        crop="center" if keeps_shape else "squash",
        filter="bilinear" if processor.get("resample") == _PIL_BILINEAR else "bicubic",
        mean=processor["image_mean"] if normalised else (0, 0, 0),
        deviation=processor["image_std"] if normalised else (1, 1, 1),
        sized=True,
        config=hub.config_of(model),
    )
    wrapped = _Pooled(hub.model_from(architecture.config or {}))
    wrapped.model.load_state_dict(model.state_dict())
    return architecture, wrapped


def _side(size: Any) -> int:
    return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]


def _resample_positions(model: Any, side: int) -> None:
    """Fit a vision transformer's position embeddings to another image size.

    transformers would do so without antialiasing, which costs DINOv2 8 points at 112 pixels.
    """
    own = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if not isinstance(own, nn.Parameter):
        return
    old, new = (each // model.config.patch_size for each in (model.config.image_size, side))
    grid = own[:, -old * old :].unflatten(1, (old, old)).movedim(-1, 1)
    grid = F.interpolate(grid, (new, new), mode="bicubic", antialias=True)
    positions = torch.cat([own[:, : -old * old], grid.movedim(1, -1).flatten(1, 2)], 1)
    model.embeddings.position_embeddings = nn.Parameter(positions)
    model.config.image_size = side
