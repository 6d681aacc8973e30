"""What turns a data set's images or texts into frozen features, and caches them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import torch
from numpy.typing import NDArray

from ..config.recipe import Recipe
from ..data.cache import Inputs, cached, remembered, texts_digest
from ..data.dataset import input_shape_of
from ..networks.backbones import backbone_named
from ..networks.ngrams import Ngrams, dimensions_for
from ..networks.pretrained import pretrained
from ..training.frozen_features import (
    TEXTS_AT_ONCE,
    Features,
    TextEncoder,
    extracted,
    text_features,
)
from ..utils.hashing import digest

# Raise this when n-grams or the joining of text features change, so that nothing stale is reused.
_TEXT_FEATURES = "text features 1"


@dataclass(frozen=True, eq=False)
class Extractor:
    train: Inputs
    test: Inputs
    # The pretrained model, the hash of its weights, and the width of its features.
    model: str = ""
    weights: str = ""
    model_width: int = 0
    ngram_width: int = 0

    @classmethod
    def of(cls, recipe: Recipe, train: Inputs, test: Inputs) -> Extractor:
        found = cls(train, test, ngram_width=dimensions_for(len(train.array)) * recipe.uses_ngrams)
        if not recipe.is_pretrained:
            return found
        loaded = pretrained(recipe.extractor)
        return replace(
            found,
            model=recipe.extractor,
            weights=loaded.weights_digest,
            model_width=loaded.features,
        )

    @property
    def width(self) -> int:
        columns = 0 if self.train.texts is None else self.train.array.shape[1]
        return self.model_width + self.ngram_width + columns

    @property
    def digest(self) -> str:
        inputs = digest([self.train.chosen_digest, self.test.chosen_digest])
        for_text = [] if self.train.texts is None else [self.ngram_width, _TEXT_FEATURES]
        return digest([inputs, self.model, self.weights, *for_text])

    def ngrams(self) -> Ngrams | None:
        """Fitted on the training texts alone."""
        texts, rows = self.train.texts, self.train.rows
        if texts is None or not self.ngram_width:
            return None
        return fitted_ngrams(texts if rows is None else texts.iloc[rows], self.ngram_width)

    def features(
        self, device: torch.device, precision: str, progress: Callable[[float], None]
    ) -> list[NDArray[Any]]:
        """For the training and the test set. `progress` gets the share that is done."""
        total = sum({each.digest: len(each.array) for each in (self.train, self.test)}.values())
        done = 0

        def counted(pieces: Iterable[Features]) -> Iterator[tuple[Features, bytes]]:
            nonlocal done
            progress(min(1, max(done, 1) / total))
            for piece in pieces:
                yield piece, b""
                done += len(piece)
                progress(min(1, done / total))

        def stored(key: Any, inputs: Inputs, width: int, pieces: Iterable[Features]) -> Inputs:
            slot = digest([key, self.model, self.weights, precision, device.type])
            shape = (len(inputs.array), width)
            return cached(slot, "features", shape, "f4", lambda: counted(pieces))

        def of(inputs: Inputs) -> Inputs:
            if (texts := inputs.texts) is None:
                pieces = self._of_images(inputs.array, device, precision)
                return stored(inputs.digest, inputs, self.width, pieces)
            embeddings = None
            if self.model:  # Cached apart, since every split of the texts can share them.
                pieces = embedded(self.model, texts, device, precision)
                embeddings = stored(texts_digest(texts), inputs, self.model_width, pieces)
            if embeddings and self.width == self.model_width:
                return embeddings
            pieces = self._joined(texts, embeddings, inputs.array)
            return stored([inputs.digest, self.digest], inputs, self.width, pieces)

        return [replace(of(each), rows=each.rows).chosen() for each in (self.train, self.test)]

    def _of_images(
        self, images: NDArray[Any], device: torch.device, precision: str
    ) -> Iterator[Features]:
        backbone = backbone_named(self.model)
        body = backbone.build(input_shape_of(images))
        yield from extracted(body, images, backbone.enlarged, device, precision)

    def _joined(
        self, texts: pd.Series[str], embeddings: Inputs | None, columns: Features
    ) -> Iterator[Features]:
        ngrams = self.ngrams()
        for part in _parts(len(texts)):
            encoded = embeddings.array[part] if embeddings else None
            yield text_features(texts.iloc[part].tolist(), encoded, ngrams, columns[part])


def _parts(count: int) -> Iterator[slice]:
    return (slice(start, start + TEXTS_AT_ONCE) for start in range(0, count, TEXTS_AT_ONCE))


def embedded(
    model: str, texts: pd.Series[str], device: torch.device, precision: str
) -> Iterator[Features]:
    encoder = TextEncoder.named(model)
    for part in _parts(len(texts)):
        yield encoder(texts.iloc[part].tolist(), device, precision)


def fitted_ngrams(texts: pd.Series[str], width: int) -> Ngrams:
    def fit() -> dict[str, NDArray[Any]]:
        return {name: each.numpy() for name, each in Ngrams.fit(texts, width).named_buffers()}

    arrays = remembered(digest([texts_digest(texts), width, _TEXT_FEATURES]), fit)
    return Ngrams(**{name: torch.from_numpy(each) for name, each in arrays.items()})
