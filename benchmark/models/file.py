"""The model file: safetensors, with a JSON description in its header. Nothing is pickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..config.spec import Precision
from ..data.preprocessing import Preprocessing
from ..networks.pretrained import Architecture
from ..utils.errors import UsageError

# Format 1 lacks the type and format of each column, and the window of 16-bit images. It has no
# text, Hugging Face model or regression.
MODEL_FORMAT = 2
MODEL_START = rb'.{,8}\{"__metadata__":\{("sha256":"\w+",)?"dat-bench":'
_KEY, _CHECKSUM = "dat-bench", "sha256"


class Description(BaseModel, frozen=True):
    format: int = MODEL_FORMAT
    classes: list[str]
    preprocessing: Preprocessing
    # One stored sample, as the first network sees it.
    input_shape: tuple[int, ...]
    # The model's logits are `scale` times the mean of this many networks', plus any regression's.
    networks: int
    scale: float = 1
    regression: bool = False
    backbone: str
    features: int
    head: str
    # Of a pretrained backbone, or with `frozen` of the extractor in front of `backbone`.
    architecture: Architecture | None
    frozen: bool
    # Whether n-grams are among the frozen features of a text.
    ngrams: bool = False
    precision: Precision
    # The columns in which training found its labels.
    label_column: str | None = None
    true_label_column: str | None = None
    # For the reader: how it was trained, and its scores.
    training: dict[str, Any]


def _checksum(text: str, tensors: dict[str, Tensor]) -> str:
    found = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        found.update(tensors[name].numpy().tobytes())
    return found.hexdigest()


def model_bytes(description: Description, tensors: dict[str, Tensor]) -> bytes:
    plain = {name: each.contiguous() for name, each in tensors.items()}
    text = description.model_dump_json(by_alias=True)
    return safetensors.torch.save(plain, {_KEY: text, _CHECKSUM: _checksum(text, plain)})


def _migrated(stored: dict[str, Any]) -> Description:
    if stored["format"] == 1:
        for feature in stored["preprocessing"]["features"] or ():
            # The sizes that occurred are known only roughly, from the mean and the deviation.
            size, spread = abs(feature["mean"]), feature["deviation"]
            feature["format"] = {
                "smallest": max(size - 2 * spread, 0),
                "largest": size + 3 * spread,
            }
        if resizing := stored["preprocessing"]["framing"]:
            resizing["window"] = 0, 65_535
    return Description.model_validate(stored)


def read_model(path: Path) -> tuple[Description, dict[str, Tensor]]:
    if not path.is_file():
        raise UsageError(f"There is no model file {path}.")
    damaged = UsageError(f"{path} is damaged, or is no file of `dat-bench train`.")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if (found := json.loads(header[_KEY])["format"]) > MODEL_FORMAT:
                raise UsageError(
                    f"{path} has model format {found}, and this dat-bench reads up to "
                    f"{MODEL_FORMAT}. Upgrade dat-bench."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(header[_KEY], tensors) != header[_CHECKSUM]:
            raise damaged
        return _migrated(json.loads(header[_KEY])), tensors
    except SafetensorError, ValidationError, json.JSONDecodeError, KeyError, TypeError:
        raise damaged from None
