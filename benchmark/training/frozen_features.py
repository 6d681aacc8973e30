"""Frozen features of images and of texts."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import nn

from ..networks.int8 import in_int8
from ..networks.ngrams import Ngrams
from ..networks.precision import at_precision
from ..networks.pretrained import build_pretrained, pretrained, word_embeddings
from ..networks.text_models import PADDING, TextArchitecture, WordEmbeddings
from .batches import DTYPES, Scaling, as_tensor

Features = NDArray[np.float32]
# On a CPU, a small batch's activations stay in the processor's cache.
_BATCH = {"cpu": 32, "cuda": 128}
_TOKENS = {"cpu": 1024, "cuda": 32_768}
_USUAL_VALUES = 3 * 224**2  # Larger images go in smaller batches.
TEXTS_AT_ONCE = 4096
# A text's features have a length of about 1, and their leading directions about this deviation.
_COLUMN_WEIGHT = 0.2


def _for_inference(body: nn.Module, device: torch.device, precision: str) -> nn.Module:
    body = at_precision(body, DTYPES[precision]).to(device).eval()
    return in_int8(body) if precision == "int8" else body


def extracted(
    body: nn.Module, images: NDArray[Any], enlarged: int, device: torch.device, precision: str
) -> Iterator[Features]:
    """`enlarged` counts the values in an image as `body` sees it."""
    network, stored = _for_inference(body, device, precision), as_tensor(images)
    scaling = Scaling.fit(stored, DTYPES[precision], False)
    size = math.ceil(_BATCH[device.type] * min(1, _USUAL_VALUES / enlarged))
    for batch in stored.split(size):
        with torch.no_grad():
            features = network(scaling(batch.to(device)).movedim(-1, 1))
        yield features.cpu().numpy()


class TextEncoder(nn.Module):
    """Texts to sentence embeddings of length 1."""

    def __init__(
        self, architecture: TextArchitecture, words: WordEmbeddings, body: nn.Module
    ) -> None:
        super().__init__()
        self.architecture, self.words, self.body = architecture, words, body

    @classmethod
    def named(cls, model: str) -> TextEncoder:
        architecture: Any = pretrained(model).architecture
        return cls(architecture, word_embeddings(model), build_pretrained(model, ()))

    @torch.no_grad()
    def forward(self, texts: Sequence[str], device: torch.device, precision: str) -> Features:
        body = _for_inference(self.to(device).body, device, precision)
        tokens = torch.from_numpy(self.architecture.tokens(texts))
        # Texts of about one length share a batch, so that little of it is padding.
        lengths, order = (tokens != PADDING).sum(1).clamp(min=1).sort(descending=True, stable=True)
        found, start = [], 0
        while start < len(order):
            length = int(lengths[start])
            rows = order[start : start + math.ceil(_TOKENS[device.type] / length)]
            found.append(body(self.words(tokens[rows, :length].to(device))))
            start += len(rows)
        return F.normalize(torch.cat(found)).cpu()[order.argsort()].numpy()


def column_weight(columns: int) -> float:
    return min(_COLUMN_WEIGHT, max(1, columns) ** -0.5)


def text_features(
    texts: Sequence[str], embeddings: Features | None, ngrams: Ngrams | None, columns: Features
) -> Features:
    """Side by side: the sentence embeddings, the n-grams, and the table's other columns."""
    parts = [
        embeddings,
        ngrams(texts).numpy() if ngrams else None,
        column_weight(columns.shape[1]) * columns,
    ]
    return np.concatenate([each for each in parts if each is not None], 1)
