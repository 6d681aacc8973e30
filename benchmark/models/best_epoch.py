"""Train a run, and keep the epoch that is best on noisy validation labels as a model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .. import __version__
from ..config.data_options import Columns
from ..data.preprocessing import Preprocessing
from ..methods import Network
from ..networks.backbones import backbone_named
from ..networks.ngrams import Ngrams
from ..networks.pretrained import pretrained
from ..training.frozen_features import TextEncoder
from ..training.scoring import accuracy, evaluating, mean_logits, networks_called
from ..training.task import fit
from ..training.train_run import Run
from ..utils.errors import UsageError
from .file import Description, model_bytes
from .model import Model, tensors_of


@evaluating()
def _predicting_networks(run: Run) -> list[Network]:
    """A model file holds only networks, so the predictors must amount to them."""
    inputs, predictors = run.task.samples.inputs(slice(32)), run.method.predictors()
    networks = networks_called(predictors, inputs)
    expected = mean_logits(predictors, inputs)
    # The mean of the networks' logits, or their sum.
    found = mean_logits(networks, inputs) if networks else expected + 1
    if not any(torch.allclose(found * n, expected, atol=1e-4) for n in (1, len(networks))):
        raise UsageError(
            f"{run.spec.method} cannot be saved: its predictors must be networks, or their sum."
        )
    return networks


def _frozen_parts(
    run: Run, preprocessing: Preprocessing, ngrams: Ngrams | None
) -> dict[str, nn.Module]:
    """What stands in front of the trained networks, by its name in the model file."""
    recipe, resizing = run.spec.recipe, preprocessing.resizing
    parts: dict[str, nn.Module | None] = {"ngrams": ngrams, "words": run.task.samples.scaling.words}
    if recipe.frozen and resizing:
        parts["extractor"] = backbone_named(recipe.extractor).build(resizing.input_shape)
    elif recipe.frozen and recipe.is_pretrained:
        parts["encoder"] = TextEncoder.named(recipe.extractor)
    return {name: each for name, each in parts.items() if each is not None}


def train_model(
    run: Run,
    report: Callable[[float], None],
    input_shape: tuple[int, ...],
    classes: list[str],
    preprocessing: Preprocessing,
    columns: Columns,
    ngrams: Ngrams | None,
) -> tuple[bytes, dict[str, Any]]:
    """The model file's bytes and its epoch's scores. `report` gets the share that is done."""
    spec, recipe = run.start().spec, run.spec.recipe
    frozen = _frozen_parts(run, preprocessing, ngrams)

    def described(networks: list[Network]) -> tuple[Description, dict[str, Tensor]]:
        description = Description(
            classes=classes,
            preprocessing=preprocessing,
            input_shape=input_shape,
            networks=len(networks),
            backbone=recipe.network,
            features=run.task.num_features,
            head=recipe.head,
            architecture=pretrained(recipe.extractor).architecture
            if recipe.is_pretrained
            else None,
            frozen=recipe.frozen,
            ngrams=recipe.uses_ngrams,
            precision=spec.precision,
            label_column=columns.label,
            true_label_column=columns.true_label,
            training={},
        )
        return description, tensors_of(networks, run.task.samples.scaling, frozen)

    # A model that could not be loaded again should fail now, not after its training.
    Model(*described(_predicting_networks(run)), torch.device("cpu"), "fp32")
    best: dict[str, Any] = {}
    for epoch, _ in enumerate(fit(run.method, run.task), 1):
        networks = _predicting_networks(run)
        predictors = [partial(mean_logits, networks)]
        val_acc = accuracy(predictors, run.scorer.val)
        # Of equal epochs the later wins: on a small split, early ones tie by luck.
        if (val_acc or 0) >= (best.get("val_acc") or 0):
            scores = run.scorer(predictors)
            best = {"epoch": epoch, "epochs": recipe.epochs}
            best |= {name: scores[name] for name in ("val_acc", "test_acc", "balanced_acc")}
            description, tensors = described(networks)
        report(epoch / recipe.epochs)
    training = best | {"spec": spec.as_dict(), "dat_bench": __version__}
    return model_bytes(description.model_copy(update={"training": training}), tensors), best
