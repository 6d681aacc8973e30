"""A data set as one recipe needs it: decoded, split, and perhaps turned into frozen features."""

from collections.abc import Callable, Iterator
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
from ..data.cache import Inputs, cached
from ..data.dataset import Dataset, input_shape_of
from ..data.images.pixels import Resizing
from ..data.preprocessing import Preprocessing
from ..data.sources.opening import open_source
from ..data.sources.source import Requirements, Source
from ..data.sources.summary import Summary
from ..networks.backbones import backbone_named, check_backbone_fits
from ..networks.pretrained import pretrained
from ..training.frozen_features import extracted
from ..utils.errors import UsageError
from ..utils.hashing import array_digest, digest

# For networks that train from scratch, whose cost grows with the pixels.
DEFAULT_SIDE = 64


@dataclass(frozen=True, eq=False)
class PreparedData:
    """With `images`, the inputs of `dataset` give only their shape until a worker extracts them."""

    dataset: Dataset
    preprocessing: Preprocessing
    summary: Summary
    images: tuple[Inputs, Inputs] | None = None
    extractor: str = ""

    def with_features(
        self, device: torch.device, precision: Precision, progress: Callable[[float], None]
    ) -> Dataset:
        """The data set to train on. Frozen features are computed now, unless they are cached."""
        if self.images is None:
            return self.dataset
        whole = {each.digest: len(each.array) for each in self.images}
        done = 0

        def features(images: Inputs) -> NDArray[Any]:
            def pieces() -> Iterator[tuple[NDArray[Any], bytes]]:
                nonlocal done
                progress(max(done, 1) / sum(whole.values()))
                backbone = backbone_named(self.extractor)
                body = backbone.build(input_shape_of(images.array))
                for piece in extracted(body, images.array, backbone.enlarged, device, precision):
                    yield piece, b""
                    done += len(piece)
                    progress(done / sum(whole.values()))

            weights = pretrained(self.extractor).weights_digest
            slot = digest([images.digest, self.extractor, weights, precision, device.type])
            shape = (len(images.array), *self.dataset.input_shape)
            return replace(cached(slot, "features", shape, "f4", pieces), rows=images.rows).chosen()

        train, test = map(features, self.images)
        return replace(self.dataset, train_inputs=train, test_inputs=test)


def _requirements(recipe: Recipe, hold_out: bool) -> Requirements:
    if recipe.is_pretrained:
        wanted = pretrained(recipe.extractor).architecture
        resizing = Resizing(wanted.scale, wanted.scale, 3, wanted.crop, wanted.filter)
        return Requirements(resizing, False, hold_out)
    side = recipe.image_size or DEFAULT_SIDE
    return Requirements(Resizing(side, side), bool(recipe.image_size), hold_out)


def prepare_data(source: Source, recipe: Recipe, hold_out: bool = True) -> PreparedData:
    loaded = source.load(_requirements(recipe, hold_out))
    dataset, train, test = loaded.dataset, loaded.train, loaded.test
    check_backbone_fits(recipe.extractor, dataset.name, input_shape_of(train.array))
    if recipe.is_pretrained:
        if train.array.dtype != np.uint8 and not 0 <= train.array.min() <= train.array.max() <= 1:
            raise UsageError(
                f"A pretrained model needs the pixels of {dataset.name} as uint8, or from 0 to 1."
            )
    elif recipe.image_size and input_shape_of(train.array)[1:] != (recipe.image_size,) * 2:
        raise UsageError("--image-size is for image files, and for pretrained backbones.")

    if recipe.frozen:
        train, test = (replace(e, digest=e.digest or array_digest(e.array)) for e in (train, test))
    made = digest([train.chosen_digest, test.chosen_digest]) if train.digest else ""
    if not recipe.frozen:
        if source.is_users:
            inputs = {"train_inputs": train.chosen(), "test_inputs": test.chosen()}
            dataset = replace(dataset, **inputs, inputs_digest=made)  # type: ignore[arg-type]
        return PreparedData(dataset, loaded.preprocessing, loaded.summary)
    one = np.zeros((1, backbone_named(recipe.extractor).features), np.float32)
    made = digest([made, recipe.extractor, pretrained(recipe.extractor).weights_digest])
    dataset = replace(dataset, train_inputs=one, test_inputs=one, inputs_digest=made)
    return PreparedData(
        dataset, loaded.preprocessing, loaded.summary, (train, test), recipe.extractor
    )


def prepare_again(
    name: str, typed: dict[str, Any], recipe: Recipe, data_dir: Path | None
) -> PreparedData:
    """The data of a job or a stored run, from its name and the options that were typed for it."""
    if None in typed.values():
        raise UsageError(f"The data set {name} came from Python objects, not from files.")
    options = DataOptions(**{k: v for k, v in typed.items() if k in DataOptions.model_fields})
    source = open_source(typed.get("datasets", name), data_folder(data_dir), options)
    return prepare_data(source, recipe)
