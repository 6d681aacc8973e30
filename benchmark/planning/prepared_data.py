"""A data set as one recipe needs it: decoded, split, and perhaps turned into frozen features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..config.data_options import DataOptions
from ..config.recipe import Recipe
from ..config.spec import Precision
from ..data.builtin import data_folder
from ..data.cache import Inputs
from ..data.dataset import Dataset, input_shape_of
from ..data.images.pixels import Resizing
from ..data.preprocessing import Preprocessing
from ..data.sources.opening import open_source
from ..data.sources.source import Requirements, Source
from ..data.sources.summary import Summary
from ..networks.backbones import check_backbone_fits
from ..networks.image_models import ImageArchitecture
from ..networks.pretrained import pretrained
from ..utils.errors import UsageError
from ..utils.hashing import array_digest, digest
from .extractors import Extractor

# For networks that train from scratch, whose cost grows with the pixels.
DEFAULT_SIDE = 64


@dataclass(frozen=True, eq=False)
class PreparedData:
    """With an `extractor`, the inputs of `dataset` give only their shape until a worker runs it."""

    dataset: Dataset
    preprocessing: Preprocessing
    summary: Summary
    extractor: Extractor | None = None

    def with_features(
        self, device: torch.device, precision: Precision, progress: Callable[[float], None]
    ) -> Dataset:
        """The data set to train on. Frozen features are computed now, unless they are cached."""
        if self.extractor is None:
            return self.dataset
        train, test = self.extractor.features(device, precision, progress)
        return replace(self.dataset, train_inputs=train, test_inputs=test)


def requirements(recipe: Recipe, hold_out: bool) -> Requirements:
    wanted = pretrained(recipe.extractor).architecture if recipe.is_pretrained else None
    if isinstance(wanted, ImageArchitecture):
        resizing = Resizing(wanted.scale, wanted.scale, 3, wanted.crop, wanted.filter)
        return Requirements(resizing, False, hold_out)
    side, reads_text = recipe.image_size or DEFAULT_SIDE, bool(wanted or recipe.uses_ngrams)
    return Requirements(Resizing(side, side), bool(recipe.image_size), hold_out, reads_text)


def prepare_data(source: Source, recipe: Recipe, hold_out: bool = True) -> PreparedData:
    wanted = requirements(recipe, hold_out)
    if wanted.reads_text and source.train.kind != "text":
        raise UsageError(
            f"The backbone {recipe.backbone} reads text, and {source.name} has no column of prose. "
            "Name its column with --text-column."
        )
    loaded = source.load(wanted)
    dataset, train, test = loaded.dataset, loaded.train, loaded.test
    if not wanted.reads_text:
        _check_images(recipe, dataset.name, train.array)
    if recipe.frozen:
        train, test = (replace(e, digest=e.digest or array_digest(e.array)) for e in (train, test))
        extractor = Extractor.of(recipe, train, test)
        one = np.zeros((1, extractor.width), np.float32)
        dataset = replace(
            dataset, train_inputs=one, test_inputs=one, inputs_digest=extractor.digest
        )
        return PreparedData(dataset, loaded.preprocessing, loaded.summary, extractor)
    if wanted.reads_text:
        train, test = (_tokenised(each, recipe) for each in (train, test))
    if source.is_users:
        dataset = replace(
            dataset,
            train_inputs=train.chosen(),
            test_inputs=test.chosen(),
            inputs_digest=digest([train.chosen_digest, test.chosen_digest]),
            tokenised=wanted.reads_text,
        )
    return PreparedData(dataset, loaded.preprocessing, loaded.summary)


def _check_images(recipe: Recipe, name: str, inputs: NDArray[Any]) -> None:
    if recipe.ngrams:
        raise UsageError(f"N-grams join a text encoder, and {recipe.backbone} is none.")
    check_backbone_fits(recipe.extractor, name, input_shape_of(inputs))
    if recipe.is_pretrained:
        if inputs.dtype != np.uint8 and not 0 <= inputs.min() <= inputs.max() <= 1:
            raise UsageError(
                f"A pretrained model needs the pixels of {name} as uint8, or from 0 to 1."
            )
    elif recipe.image_size and input_shape_of(inputs)[1:] != (recipe.image_size,) * 2:
        raise UsageError("--image-size is for image files, and for pretrained backbones.")


def _tokenised(inputs: Inputs, recipe: Recipe) -> Inputs:
    architecture: Any = pretrained(recipe.extractor).architecture
    rows = architecture.rows([] if inputs.texts is None else inputs.texts.tolist(), inputs.array)
    return Inputs(rows, array_digest(rows), inputs.rows)


def prepare_again(
    name: str, typed: dict[str, Any], recipe: Recipe, data_dir: Path | None
) -> PreparedData:
    """The data of a job or a stored run, from its name and the options that were typed for it."""
    if None in typed.values():
        raise UsageError(f"The data set {name} came from Python objects, not from files.")
    options = DataOptions(**{k: v for k, v in typed.items() if k in DataOptions.model_fields})
    source = open_source(typed.get("datasets", name), data_folder(data_dir), options)
    return prepare_data(source, recipe)
