"""A saved model, rebuilt: from the user's samples to class probabilities."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..methods import Network
from ..networks.backbones import BACKBONES, build_head
from ..networks.precision import at_precision, joined, unwrapped
from ..training.batches import DTYPES, Samples, Scaling, as_tensor
from ..training.frozen_features import extracted
from ..training.scoring import outputs
from ..utils.errors import UsageError
from .file import Description


def tensors_of(
    networks: list[Network], scaling: Scaling, extractor: nn.Module | None
) -> dict[str, Tensor]:
    """The model's tensors, under names that do not depend on the precision."""
    parts = _parts([(unwrapped(each.body), unwrapped(each.head)) for each in networks], extractor)
    offset = 0.0 if scaling.offset is None else scaling.offset
    scales = {"factor": torch.as_tensor(scaling.factor), "offset": torch.as_tensor(offset)}
    tensors = parts.state_dict() | {name: each.float() for name, each in scales.items()}
    return {name: each.to("cpu", copy=True) for name, each in tensors.items()}


def _parts(pairs: list[tuple[nn.Module, nn.Module]], extractor: nn.Module | None) -> nn.ModuleDict:
    networks = nn.ModuleList(Network(*pair) for pair in pairs)
    return nn.ModuleDict({"networks": networks} | ({"extractor": extractor} if extractor else {}))


class Model:
    def __init__(
        self, about: Description, tensors: dict[str, Tensor], device: torch.device, precision: str
    ) -> None:
        self._device, self._precision, dtype = device, precision, DTYPES[precision]
        self._enlarged = about.architecture.values if about.architecture else 0
        weights = dict(tensors)
        self._scaling = Scaling(dtype, *(weights.pop(e).to(device) for e in ("factor", "offset")))
        with torch.random.fork_rng(devices=[]):
            pairs, self._extractor = _built(about)
        try:
            _parts(pairs, self._extractor).load_state_dict(weights)
        except RuntimeError:
            raise UsageError(
                f"The model's weights do not fit the backbone {about.backbone}. Was it trained "
                "with other code for it, or with a method that changes its networks' layers?"
            ) from None
        self._networks = [
            joined(*(at_precision(each, dtype) for each in pair)).to(device).eval()
            for pair in pairs
        ]

    def probabilities(self, stored: NDArray[Any]) -> Iterator[NDArray[np.float32]]:
        """Piece by piece, in order."""
        step = 1024 if self._extractor or stored.ndim > 2 else 65_536
        for start in range(0, len(stored), step):
            piece, enlarged = stored[start : start + step], self._enlarged
            if self._extractor:
                found = extracted(self._extractor, piece, enlarged, self._device, self._precision)
                piece, enlarged = np.concatenate(list(found)), 0
            rows = torch.arange(len(piece), device=self._device)
            samples = Samples(as_tensor(piece), rows, rows, self._scaling, enlarged)
            yield outputs(self._networks, samples).mean(0).softmax(1).cpu().numpy()


def _built(about: Description) -> tuple[list[tuple[nn.Module, nn.Module]], nn.Module | None]:
    architecture, shape, extractor = about.architecture, about.input_shape, None
    if architecture and about.frozen and (resizing := about.preprocessing.resizing):
        extractor = architecture.build(resizing.input_shape)
    if not (architecture or about.backbone in BACKBONES):
        raise UsageError(f"The model has the backbone {about.backbone}: name its --plugin.")
    build = (
        architecture.build if architecture and not extractor else BACKBONES[about.backbone].build
    )
    classes = len(about.classes)
    pairs = [
        (build(shape), build_head(about.head, about.features, classes))
        for _ in range(about.networks)
    ]
    return pairs, extractor
