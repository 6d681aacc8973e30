"""Pretrained models by name: `timm:NAME` or `hf:NAME`."""

import copy
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..config.recipe import TIMM
from ..utils.errors import UsageError, one_line
from ..utils.hashing import array_digest, digest
from . import hub
from .image_models import ImageArchitecture, hub_image_model, timm_model
from .text_models import TextArchitecture, WordEmbeddings, hub_text_model

Architecture = ImageArchitecture | TextArchitecture


@dataclass(frozen=True, eq=False)
class Pretrained:
    architecture: Architecture
    model: nn.Module
    features: int
    # Of a text encoder. They are never trained.
    words: WordEmbeddings | None = None

    @cached_property
    def weights_digest(self) -> str:
        weights = array_digest(*(each.numpy() for each in self.model.state_dict().values()))[:8]
        if self.words is None:
            return weights
        reading = self.architecture.model_dump(include={"limit", "pooling"})
        return digest([weights, array_digest(self.words.table.numpy()), reading], 8)


@cache
def pretrained(backbone: str) -> Pretrained:
    """A name may end in `@SIDE` for an image size, or in `+N` for N columns beside a text."""
    name, sign, number = [*re.split(r"([@+])(\d{1,7})$", backbone.partition(":")[2]), "", ""][:3]
    if sign == "+":
        plain, columns = pretrained(backbone.rpartition("+")[0]), int(number)
        widened = plain.architecture.model_copy(update={"columns": columns})
        return replace(plain, architecture=widened, features=plain.features + columns)
    size = int(number) if number else None
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        if backbone.startswith(TIMM):
            return _for_images(name, *timm_model(name, size))
        return _from_hub(name, size)


def _from_hub(name: str, size: int | None) -> Pretrained:
    place = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        model = hub.load_model(place)
        if model.main_input_name == "pixel_values":
            return _for_images(name, *hub_image_model(place, model, size))
        architecture, layers, words = hub_text_model(place, model)
        tokens = torch.from_numpy(architecture.tokens(["a"]))
        features = architecture.build((), layers).eval()(words(tokens)).shape[1]
    except UsageError:
        raise
    except Exception as error:  # transformers and the hub raise all kinds.
        raise UsageError(
            f"Cannot load the pretrained model {name!r} ({one_line(error)[:200]}). Give a folder, "
            "or a text encoder or image model of the Hugging Face hub, which its first use needs."
        ) from None
    if size:
        raise UsageError(f"{name} reads text, so it takes no --image-size.")
    return Pretrained(architecture, layers, features, words)


def _for_images(name: str, architecture: ImageArchitecture, model: nn.Module) -> Pretrained:
    side = architecture.side
    try:
        features = model.eval()(torch.zeros(1, len(architecture.mean), side, side)).shape[1]
    except Exception as error:  # Each model refuses a size in its own way.
        patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
        sizes = f"a multiple of {patch[0]}" if isinstance(patch, tuple) else "a larger one"
        raise UsageError(
            f"{name} cannot take images of {side}x{side} ({one_line(error)[:200]}). Leave "
            f"--image-size out, or give {sizes}."
        ) from None
    return Pretrained(architecture, model, features)


def word_embeddings(backbone: str) -> WordEmbeddings:
    """A new module, which can move to a device, around the text encoder's own table."""
    loaded: Any = pretrained(backbone)
    return WordEmbeddings(loaded.words.table, loaded.architecture.columns)


def build_pretrained(backbone: str, shape: tuple[int, ...]) -> nn.Module:
    loaded = pretrained(backbone)
    return loaded.architecture.build(shape, copy.deepcopy(loaded.model).train())
