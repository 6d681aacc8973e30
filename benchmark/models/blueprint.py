"""All of a model but its trained weights, which it joins with them into a file."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from ..config.data_options import Columns
from ..config.spec import RunSpec
from ..data.preprocessing import Preprocessing
from ..networks.backbones import backbone_named
from ..networks.ngrams import Ngrams
from ..networks.pretrained import pretrained
from ..training.frozen_features import TextEncoder
from .best_epoch import Fitted
from .file import Description, model_bytes
from .model import check_weights
from .selection import REGRESSION, Selection


@dataclass(frozen=True)
class Blueprint:
    spec: RunSpec
    input_shape: tuple[int, ...]
    classes: list[str]
    preprocessing: Preprocessing
    columns: Columns

    def _description(self, networks: int, **fields: Any) -> Description:
        recipe = self.spec.recipe
        return Description(
            classes=self.classes,
            preprocessing=self.preprocessing,
            input_shape=self.input_shape,
            networks=networks,
            backbone=recipe.network,
            features=backbone_named(recipe.network).features,
            head=recipe.head,
            architecture=pretrained(recipe.extractor).architecture
            if recipe.is_pretrained
            else None,
            frozen=recipe.frozen,
            ngrams=recipe.uses_ngrams,
            precision=self.spec.precision,
            label_column=self.columns.label,
            true_label_column=self.columns.true_label,
            **fields,
        )

    def check(self, weights: list[dict[str, Tensor]]) -> None:
        """Networks that could not be loaded again should fail before their training."""
        recipe = self.spec.recipe
        # A worker has no need to load a frozen model for this.
        trained = recipe.model_copy(update={"backbone": recipe.probe}) if recipe.frozen else recipe
        plain = replace(self, spec=replace(self.spec, recipe=trained))
        check_weights(plain._description(len(weights), training={}), weights)

    def file(
        self,
        fits: dict[str, list[Fitted]],
        chosen: Selection,
        ngrams: Ngrams | None,
        training: dict[str, Any],
    ) -> bytes:
        tensors = next(iter(fits.values()))[0].scaling | self._frozen_tensors(ngrams)
        networks, scale = [], 1.0
        for name, factor in chosen.parts.items():
            weights = [each for fitted in fits[name] for each in fitted.weights]
            if name == REGRESSION:
                means = {
                    key: torch.stack([each[key] for each in weights]).mean(0) for key in weights[0]
                }
                tensors |= {f"regression.{key}": factor * each for key, each in means.items()}
            else:
                networks, scale = weights, factor
        for number, weights_of_one in enumerate(networks):
            tensors |= {f"networks.{number}.{key}": each for key, each in weights_of_one.items()}
        fields = {"scale": scale, "regression": REGRESSION in chosen.parts, "training": training}
        return model_bytes(self._description(len(networks), **fields), tensors)

    def _frozen_tensors(self, ngrams: Ngrams | None) -> dict[str, Tensor]:
        """Of what stands in front of the trained networks."""
        recipe, resizing = self.spec.recipe, self.preprocessing.resizing
        words = backbone_named(recipe.network).words
        parts: dict[str, nn.Module | None] = {"ngrams": ngrams, "words": words() if words else None}
        if recipe.frozen and resizing:
            with torch.random.fork_rng(devices=[]):
                parts["extractor"] = backbone_named(recipe.extractor).build(resizing.input_shape)
        elif recipe.frozen and recipe.is_pretrained:
            parts["encoder"] = TextEncoder.named(recipe.extractor)
        present = nn.ModuleDict({name: each for name, each in parts.items() if each is not None})
        return {name: each.to("cpu", copy=True) for name, each in present.state_dict().items()}
