"""Recipes: everything about training that the methods in one comparison share."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str
    # `hidden` is DAT's Linear-BatchNorm-ReLU-Linear. Every method gets the same head.
    head: Literal["hidden", "linear"] = "hidden"
    epochs: int = Field(ge=1, le=100_000)
    batch_size: int = Field(default=128, ge=2)
    max_batches: int | None = Field(default=None, ge=1)
    optimizer: Literal["adam", "sgd"] = "adam"
    lr: float = Field(default=1e-3, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)  # Adam's beta1.
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    # The share of the epochs after which the linear schedule starts to fall.
    decay_from: float = Field(default=0.4, ge=0, lt=1)
    augment: bool = False
    normalise: bool = False
    val_fraction: float = Field(default=0.1, ge=0, lt=1)

    def schedule_at(self, epoch: int) -> tuple[float, float]:
        """The learning rate and momentum in `epoch`, counted from 0."""
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2, self.momentum
        start = max(1, round(self.decay_from * self.epochs))
        if self.schedule == "constant" or epoch < start:
            return self.lr, self.momentum
        # Co-teaching's schedule, which DAT and JoCoR took over, also drops Adam's beta1.
        momentum = 0.1 if self.optimizer == "adam" else self.momentum
        return self.lr * (self.epochs - epoch) / (self.epochs - start), momentum


@dataclass(frozen=True)
class NamedRecipe:
    recipe: Recipe
    summary: str
    # A paper's own settings, by method.
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)


_TEN_EPOCH_RAMP = {"coteaching": {"ramp": 10 / 200}}

RECIPES = {
    "digits": NamedRecipe(Recipe(backbone="mlp", epochs=60), "default for digits"),
    "mnist": NamedRecipe(Recipe(backbone="small-cnn", epochs=30), "default for the MNISTs"),
    "cifar": NamedRecipe(
        Recipe(
            backbone="preact-resnet18",
            epochs=120,
            optimizer="sgd",
            lr=0.02,
            weight_decay=5e-4,
            schedule="cosine",
            augment=True,
            normalise=True,
        ),
        "default for CIFAR",
    ),
    "dat-paper": NamedRecipe(
        Recipe(backbone="cnn9", epochs=200, max_batches=401, val_fraction=0),
        "the DAT authors' recipe",
        {"dat": {"alpha": 0.005, "beta": 5}, **_TEN_EPOCH_RAMP},
    ),
    "jocor-mnist": NamedRecipe(
        Recipe(backbone="plain-mlp", head="linear", epochs=200, max_batches=401, val_fraction=0),
        "the MNIST protocol of JoCoR (Wei et al., 2020)",
        _TEN_EPOCH_RAMP,
    ),
}
