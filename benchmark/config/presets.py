"""The recipes that can be asked for by name: each data set's default, and papers' own."""

import math
from dataclasses import dataclass, field
from typing import Any

from .recipe import Recipe


@dataclass(frozen=True)
class Preset:
    recipe: Recipe
    summary: str
    # Settings that suit it, such as a paper's own, by method.
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Its epochs and batch size follow the size of the data.
    sized: bool = False
    # The fields that change in an audit, and in a run with fewer than `fewest_steps` steps.
    for_short_runs: dict[str, Any] = field(default_factory=dict)
    fewest_steps: int = 600

    def sized_for(self, samples: int) -> Recipe:
        """Few samples need small batches to get enough steps; many need few epochs."""
        epochs = self.recipe.epochs * min(1, math.sqrt(20_000 / samples))
        batch_size = 32 if samples < 2000 else self.recipe.batch_size
        batch_size *= 4 if samples > 200_000 else 1
        fields = {"epochs": max(3, round(epochs)), "batch_size": batch_size}
        is_short = epochs * samples / batch_size < self.fewest_steps
        return self.recipe.model_copy(update=fields | (self.for_short_runs if is_short else {}))


def dinov2_side(samples: int) -> int:
    """Larger images give better features, and take longer. Each side is a multiple of its patch."""
    return 224 if samples <= 10_000 else 168 if samples <= 100_000 else 112


def _cosine_sgd(lr: float) -> dict[str, Any]:
    return {"optimizer": "sgd", "lr": lr, "weight_decay": 1e-3, "schedule": "cosine"}


PLAIN_ADAM = {"optimizer": "adam", "lr": 1e-3, "weight_decay": 0, "schedule": "linear"}
_CIFAR: dict[str, Any] = {"augment": True, "normalise": True}
_SGD: dict[str, Any] = {"optimizer": "sgd", "lr": 0.02, "weight_decay": 5e-4}
_RESNET18 = "timm:resnet18.a1_in1k"
DINOV2 = "timm:vit_small_patch14_dinov2.lvd142m"
MINILM = "hf:sentence-transformers/all-MiniLM-L6-v2"
_TEN_EPOCH_RAMP = {"ramp": 10 / 200}


def _coteaching_protocol(backbone: str, head: Any) -> Recipe:
    return Recipe(backbone=backbone, head=head, epochs=200, max_batches=401, val_fraction=0)


def _dat_authors(summary: str, **settings: Any) -> Preset:
    weights = {name: settings[name] for name in ("alpha", "beta")}
    carried = {"dat": settings, "dat-clean": weights, "coteaching": _TEN_EPOCH_RAMP}
    return Preset(_coteaching_protocol("cnn9", "hidden"), summary, carried)


def _cifar10n(method: str, settings: dict[str, Any], **fields: Any) -> Preset:
    recipe = Recipe(head="linear", val_fraction=0, **_CIFAR, **fields)
    return Preset(recipe, f"{method} on CIFAR-10N (Hudovernik et al., 2026)", {method: settings})


_AS_SCRIPTED = {"schedule": "alternating", "loss": "may"}
_COTEACHING = Preset(
    _coteaching_protocol("cnn9", "linear"),
    "the protocol of Co-teaching (Han et al., 2018)",
    {"coteaching": _TEN_EPOCH_RAMP},
)
_ELR = {"beta": 0.7, "weight": 3}
_SOP = {"lr_u": 10, "lr_v": 10}

# The optimisers of the default recipes are chosen in experiments/recipes.
RECIPES = {
    "digits": Preset(
        Recipe(backbone="mlp", epochs=60, lr=2e-4, schedule="cosine"),
        "default for digits",
        for_short_runs=PLAIN_ADAM,
    ),
    "mnist": Preset(
        Recipe(backbone="small-cnn", epochs=30, **_cosine_sgd(0.01)),
        "default for the MNISTs",
        for_short_runs=PLAIN_ADAM,
    ),
    "cifar": Preset(
        Recipe(backbone="preact-resnet18", epochs=120, schedule="cosine", **_SGD, **_CIFAR),
        "default for CIFAR",
    ),
    "cifar-quick": Preset(
        Recipe(
            backbone="whitened-cnn",
            epochs=16,
            batch_size=512,
            optimizer="muon",
            lr=0.006,
            momentum=0.7,
            weight_decay=0.8,
            schedule="cosine",
            **_CIFAR,
        ),
        "CIFAR in a thirtieth of the time",
    ),
    "table": Preset(
        Recipe(backbone="mlp", epochs=30, lr=3e-4, schedule="cosine"),
        "default for your tables",
        sized=True,
        for_short_runs=PLAIN_ADAM,
    ),
    "images": Preset(
        Recipe(backbone="small-cnn", epochs=30, normalise=True, **_cosine_sgd(0.01)),
        "default for your images",
        sized=True,
        for_short_runs=PLAIN_ADAM,
    ),
    "frozen": Preset(
        Recipe(backbone=DINOV2, frozen=True, epochs=20, normalise=True, **_cosine_sgd(0.003)),
        "default with --frozen",
        sized=True,
        for_short_runs=PLAIN_ADAM,
        fewest_steps=1000,
    ),
    "fine-tune": Preset(
        Recipe(
            backbone=_RESNET18, epochs=10, batch_size=32, lr=3e-4, schedule="cosine", augment=True
        ),
        "default for a pretrained backbone",
    ),
    "text": Preset(
        Recipe(
            backbone=MINILM,
            frozen=True,
            probe="projection",
            epochs=20,
            **_cosine_sgd(0.003),
        ),
        "default for your texts, with n-grams beside or in place of the encoder where they help",
        sized=True,
    ),
    "text-fine-tune": Preset(
        Recipe(backbone=MINILM, head="linear", epochs=4, batch_size=32, lr=5e-5, schedule="cosine"),
        "fine-tunes a text encoder",
    ),
    "dat-paper": _dat_authors("the DAT authors' recipe", alpha=0.005, beta=5),
    "dat-mnist": _dat_authors("their MNIST example script", alpha=0.18, beta=60, **_AS_SCRIPTED),
    "dat-cifar10": _dat_authors(
        "their CIFAR-10 example script", alpha=0.005, beta=30, **_AS_SCRIPTED
    ),
    "jocor-mnist": Preset(
        _coteaching_protocol("plain-mlp", "linear"),
        "the MNIST protocol of JoCoR (Wei et al., 2020)",
        {
            "coteaching": _TEN_EPOCH_RAMP,
            "coteaching-plus": _TEN_EPOCH_RAMP | {"warmup": 0, "divide_twice": True},
            "jocor": _TEN_EPOCH_RAMP | {"agreement": 0.95},
        },
    ),
    "glc-mnist": Preset(
        Recipe(
            backbone="glc-mlp",
            head="linear",
            epochs=10,
            batch_size=32,
            weight_decay=1e-6,
            schedule="constant",
            val_fraction=0,
        ),
        "the MNIST protocol of GLC (Hendrycks et al., 2018)",
        {"glc": {"early_stop": False}},
    ),
    "robust-loss-mnist": Preset(
        Recipe(
            backbone="cnn4",
            head="linear",
            epochs=50,
            clip_norm=5,
            normalise=True,
            val_fraction=0,
            **_cosine_sgd(0.01),
        ),
        "the MNIST protocol of the robust losses, as in ANL (Ye et al., 2023)",
        {
            "gce": {"q": 0.7},
            "sce": {"alpha": 0.01, "beta": 1},
            "nce-rce": {"alpha": 1, "beta": 10},
            "agce": {"a": 4, "q": 0.2},
            "anl-ce": {"alpha": 1, "beta": 1, "delta": 1e-6},
        },
    ),
    "coteaching-mnist": _COTEACHING,
    "coteaching-cifar10": _COTEACHING,
    "cifar10n": _cifar10n(
        "ce",
        {},
        backbone="resnet34",
        epochs=100,
        schedule="step",
        decay_from=0.6,
        **_SGD | {"lr": 0.1},
    ),
    "cifar10n-coteaching": _cifar10n(
        "coteaching",
        _TEN_EPOCH_RAMP | {"noise_rate": 0.2},
        backbone="resnet34",
        epochs=200,
        late_beta1=0.9,
        ensemble=True,
    ),
    "cifar10n-elr": _cifar10n(
        "elr",
        _ELR,
        backbone="resnet34",
        epochs=120,
        schedule="cosine",
        cycles=12,
        min_lr=0.001,
        **_SGD | {"weight_decay": 1e-3},
    ),
    "cifar10n-elr-plus": _cifar10n(
        "elr-plus",
        _ELR | {"alpha": 1},
        backbone="preresnet18",
        epochs=200,
        schedule="step",
        decay_from=0.75,
        **_SGD,
    ),
    "cifar10n-dividemix": _cifar10n(
        "dividemix",
        {"warmup": 10 / 300, "lambda_u": 0, "penalty": True, "full_epochs": True},
        backbone="preresnet18",
        epochs=300,
        schedule="step",
        decay_from=0.5,
        **_SGD,
    ),
    "cifar10n-sop": _cifar10n(
        "sop", _SOP, backbone="resnet34", epochs=120, schedule="step", decay_from=1 / 3, **_SGD
    ),
    "cifar10n-sop-plus": _cifar10n(
        "sop-plus",
        _SOP | {"consistency": 0.9, "balance": 0.1},
        backbone="preresnet18",
        epochs=300,
        schedule="cosine",
        min_lr=0.0002,
        **_SGD,
    ),
}
