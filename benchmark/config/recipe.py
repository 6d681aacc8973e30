"""Recipes: everything about training that the methods in one comparison share."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

TIMM, HUB = "timm:", "hf:"
PRETRAINED = (TIMM, HUB)
# The backbone for text that needs no download.
NGRAMS = "ngrams"


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str
    # A pretrained backbone only gives features, and the backbone `probe` is trained on them.
    frozen: bool = False
    probe: Literal["mlp", "plain-mlp", "projection"] = "mlp"
    # N-grams join the features of a frozen text encoder.
    ngrams: bool = False
    # The side that image files are brought to, and that a pretrained backbone sees.
    image_size: int | None = Field(default=None, ge=4, le=1024)
    # How many values of a table's other columns join a fine-tuned text encoder's. The data sets it.
    beside_text: int = Field(default=0, ge=0)
    # `hidden` is DAT's Linear-BatchNorm-ReLU-Linear. Every method gets the same head.
    head: Literal["hidden", "linear"] = "hidden"
    epochs: int = Field(ge=1, le=100_000)
    batch_size: int = Field(default=128, ge=2)
    max_batches: int | None = Field(default=None, ge=1)
    optimizer: Literal["adam", "sgd", "muon"] = "adam"
    lr: float = Field(default=1e-3, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)  # Adam's beta1.
    weight_decay: float = Field(default=0.0, ge=0)
    # A step's gradient is scaled down to this norm. With 0, it never is.
    clip_norm: float = Field(default=0.0, ge=0)
    schedule: Literal["linear", "cosine", "step", "constant"] = "linear"
    # The share of the epochs after which `linear` falls to 0, and between tenfold `step`s.
    decay_from: float = Field(default=0.4, ge=0, lt=1)
    # Adam's beta1 while `linear` falls, as in Co-teaching, DAT and JoCoR.
    late_beta1: float = Field(default=0.1, ge=0, lt=1)
    cycles: int = Field(default=1, ge=1)  # Of the cosine, which falls to `min_lr` in each.
    min_lr: float = Field(default=0.0, ge=0)
    augment: bool = False
    crop_padding: int = Field(default=4, ge=0, le=64)
    normalise: bool = False
    val_fraction: float = Field(default=0.1, ge=0, lt=1)
    # A method's predictors are scored once, on their mean logits, and not one by one.
    ensemble: bool = False

    @property
    def is_pretrained(self) -> bool:
        return self.backbone.startswith(PRETRAINED)

    @property
    def uses_ngrams(self) -> bool:
        return self.ngrams or self.backbone == NGRAMS

    @property
    def extractor(self) -> str:
        """The backbone's name, with the image size or the columns where they are part of it."""
        if self.beside_text:
            return f"{self.backbone}+{self.beside_text}"
        sized = self.image_size and self.is_pretrained
        return f"{self.backbone}@{self.image_size}" if sized else self.backbone

    @property
    def network(self) -> str:
        """The backbone that is trained."""
        return self.probe if self.frozen else self.extractor

    @property
    def preparation(self) -> tuple[object, ...]:
        """Recipes that agree in this can share prepared data."""
        return self.extractor, self.frozen, self.ngrams, self.image_size

    def stored(self) -> dict[str, Any]:
        """The fields that a record holds. Options that are not in use are no part of a run's id."""
        options = (
            "frozen",
            "probe",
            "ngrams",
            "image_size",
            "beside_text",
            "ensemble",
            "clip_norm",
            "crop_padding",
        )
        unused = {e for e in options if getattr(self, e) == Recipe.model_fields[e].default}
        return self.model_dump(exclude=unused)

    def steps_per_epoch(self, samples: int) -> int:
        return min(max(1, samples // self.batch_size), self.max_batches or samples)

    def schedule_at(self, epoch: int) -> tuple[float, float]:
        """The learning rate and momentum in `epoch`, counted from 0."""
        if self.schedule == "cosine":
            phase = epoch * self.cycles % self.epochs / self.epochs
            height = (1 + math.cos(math.pi * phase)) / 2
            return self.min_lr + (self.lr - self.min_lr) * height, self.momentum
        start = max(1, round(self.decay_from * self.epochs))
        if self.schedule == "constant" or epoch < start:
            return self.lr, self.momentum
        if self.schedule == "step":
            return self.lr * 0.1 ** (epoch // start), self.momentum
        momentum = self.late_beta1 if self.optimizer == "adam" else self.momentum
        return self.lr * (self.epochs - epoch) / (self.epochs - start), momentum
