"""A saved model, rebuilt: from the user's samples to class probabilities."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..data.cache import Inputs
from ..methods import Network
from ..networks.backbones import BACKBONES, build_head
from ..networks.ngrams import Ngrams
from ..networks.precision import at_precision, joined
from ..networks.text_models import TextArchitecture
from ..training.batches import DTYPES, Samples, Scaling, as_tensor
from ..training.frozen_features import TextEncoder, extracted, text_features
from ..training.scoring import outputs
from ..utils.errors import UsageError
from .file import Description

Parts = dict[str, Any]


def _load(module: nn.Module, weights: dict[str, Tensor], about: Description) -> None:
    try:
        module.load_state_dict(weights)
    except RuntimeError:
        raise UsageError(
            f"The model's weights do not fit the backbone {about.backbone}. Was it trained "
            "with other code for it, or with a method that changes its networks' layers?"
        ) from None


def check_weights(about: Description, weights: list[dict[str, Tensor]]) -> None:
    with torch.random.fork_rng(devices=[]):
        for network, each in zip(_networks(about), weights, strict=True):
            _load(network, each, about)


class Classifier(nn.Module):
    """Inputs as the networks take them, to logits."""

    def __init__(self, networks: list[Network], scale: float, regression: nn.Module | None) -> None:
        super().__init__()
        self.networks, self.scale, self.regression = nn.ModuleList(networks), scale, regression

    def forward(self, inputs: Tensor) -> Tensor:
        parts = [self.scale / len(self.networks) * each(inputs) for each in self.networks]
        parts += [self.regression(inputs.float())] if self.regression else []
        return torch.stack(parts).sum(0)


class Model:
    def __init__(
        self, about: Description, tensors: dict[str, Tensor], device: torch.device, precision: str
    ) -> None:
        self._device, self._precision, dtype = device, precision, DTYPES[precision]
        self._architecture: Any = about.architecture
        weights = dict(tensors)
        factor, offset = (weights.pop(each).to(device) for each in ("factor", "offset"))
        with torch.random.fork_rng(devices=[]):
            networks, self.frozen = _networks(about), _frozen_parts(about, tensors)
            regression = (
                nn.Linear(about.input_shape[0], len(about.classes)) if about.regression else None
            )
        whole = Classifier(networks, about.scale, regression)
        for name, part in self.frozen.items():
            whole.add_module(name, part)
        _load(whole, weights, about)
        words = self.frozen.get("words")
        self.scaling = Scaling(dtype, factor, offset, words and words.to(device))
        self._enlarged = about.architecture.values if about.architecture and not about.frozen else 0
        networks = [
            joined(at_precision(e.body, dtype), at_precision(e.head, dtype)) for e in networks
        ]
        self.classifier = Classifier(networks, about.scale, regression).to(device).eval()

    def probabilities(self, inputs: Inputs) -> Iterator[NDArray[np.float32]]:
        """Piece by piece, in order."""
        step = 1024 if self.frozen or inputs.array.ndim > 2 else 65_536
        for start in range(0, len(inputs.array), step):
            piece = self._stored(inputs, slice(start, start + step))
            rows = torch.arange(len(piece), device=self._device)
            samples = Samples(as_tensor(piece), rows, rows, self.scaling, self._enlarged)
            yield outputs([self.classifier], samples)[0].softmax(1).cpu().numpy()

    def _stored(self, inputs: Inputs, part: slice) -> NDArray[Any]:
        """These samples as training stored its own."""
        piece, frozen, machine = inputs.array[part], self.frozen, (self._device, self._precision)
        if "extractor" in frozen:
            found = extracted(frozen["extractor"], piece, self._architecture.values, *machine)
            return np.concatenate(list(found))
        if inputs.texts is None:
            return piece
        texts = inputs.texts.iloc[part].tolist()
        if "words" in frozen:
            return self._architecture.rows(texts, piece)
        embeddings = frozen["encoder"](texts, *machine) if "encoder" in frozen else None
        return text_features(texts, embeddings, frozen.get("ngrams"), piece)


def _networks(about: Description) -> list[Network]:
    fine_tuned = None if about.frozen else about.architecture
    if not (fine_tuned or about.backbone in BACKBONES):
        raise UsageError(f"The model has the backbone {about.backbone}: name its --plugin.")
    build = (fine_tuned or BACKBONES[about.backbone]).build
    return [
        Network(
            build(about.input_shape), build_head(about.head, about.features, len(about.classes))
        )
        for _ in range(about.networks)
    ]


def _frozen_parts(about: Description, tensors: dict[str, Tensor]) -> Parts:
    architecture, resizing = about.architecture, about.preprocessing.resizing
    parts: Parts = {}
    if about.ngrams:
        parts["ngrams"] = Ngrams(
            *(tensors[f"ngrams.{e}"] for e in ("buckets", "idf", "components"))
        )
    if isinstance(architecture, TextArchitecture) and about.frozen:
        parts["encoder"] = TextEncoder(architecture, architecture.words(), architecture.build())
    elif isinstance(architecture, TextArchitecture):
        parts["words"] = architecture.words()
    elif architecture and about.frozen and resizing:
        parts["extractor"] = architecture.build(resizing.input_shape)
    return parts
