"""A record as table rows. The rules for choosing an epoch are views of its curves."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

from ..utils.files import escape_formula
from ..utils.hashing import digest
from . import migration
from .record import Record

CURVES = ("loss", "val_acc", "test_acc", "memorised", "balanced_acc")
RUN_COLUMNS = ("run_id", "dataset", "noise", "rate", "method", "seed", "epoch")
THEOREM_TERMS = ("divergence", "divergence_hh", "risk_noisy", "risk_clean", "vc_term")
_ENVIRONMENT = ("device", "hardware", "threads", "dat_bench", "torch", "numpy", "python")
# What must agree for methods to share a table, and for seeds to share a cell.
_COMPARISON = {
    "protocol",
    "data_fingerprint",
    "subset",
    "trusted",
    "backbone_code",
}
_VARIANT = {"method", "method_code", "settings", "precision", "execution"}


def as_words(values: dict[str, Any]) -> str:
    """`beta=15 held_out=true`: as `--set` takes them."""

    def word(value: Any) -> str:
        if isinstance(value, str) and re.fullmatch(r'[^\s,"][^,]*(?<!\s)', value):
            return value
        if isinstance(value, str | list | dict):
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return str(value).lower().removesuffix(".0")

    return " ".join(f"{name}={word(value)}" for name, value in values.items())


def _late_mean(curve: list[float], parts: int) -> float | None:
    return round(fmean(curve[-max(1, len(curve) // parts) :]), 4) if curve else None


def _curve(record: Record, name: str) -> list[float]:
    curve = record.curves.get(name, []) if record.status == "ok" else []
    return [value for value in curve if value is not None]


def noisy_val(record: Record) -> float | None:
    return _late_mean(_curve(record, "val_acc"), 4)


def _hashes(record: Record) -> dict[str, str]:
    """A tuned run joins the table of its untuned recipe, in a row for its study's budget."""
    spec, tuning = record.spec, record.spec.tuning
    recipe = spec.recipe | (tuning.recipe if tuning else {})
    variant = spec.model_dump(include=_VARIANT)
    if tuning:
        budget = [tuning.role, tuning.trials, tuning.seeds, *tuning.searched]
        variant["settings"] = [record.changed_settings, *budget]
    # A letter first, or a spreadsheet would read a hash like 12e345 as a number.
    return {
        "method_code": f"m{spec.method_code}",
        "noise_code": spec.noise_code and f"n{spec.noise_code}",
        "data": f"d{spec.data_fingerprint}",
        "comparison": f"c{digest([spec.model_dump(include=_COMPARISON), recipe], 8)}",
        "variant": f"v{digest(variant, 8)}",
        "pairing": f"p{record.data.get('pairing', '')}",
    }


def _scores(record: Record) -> dict[str, Any]:
    test, val = _curve(record, "test_acc"), _curve(record, "val_acc")
    best = val.index(max(val)) if val else None
    return {
        "acc_last": _late_mean(test, 20),
        "acc_val": None if best is None else test[best],
        "acc_oracle": max(test, default=None),
        "seconds": record.seconds,
        "val_epoch": None if best is None else best + 1,
        "noisy_val": noisy_val(record),
        "memorised": _late_mean(_curve(record, "memorised"), 20),
        "balanced_acc_last": _late_mean(_curve(record, "balanced_acc"), 20),
        **{f"detection_{name}": record.detection.get(name) for name in ("auroc", "ap")},
        "test_labels": "noisy" if record.noisy_test else "clean",
    }


def _recipe_lacks(record: Record) -> list[str]:
    """What the method's paper trains with, and this run had no chance of."""
    recipe, tuning = record.spec.recipe, record.spec.tuning
    offered = {recipe["optimizer"]}
    if tuning and "recipe.optimizer" in tuning.searched:
        offered = {"adam", "sgd"}
    if recipe["augment"] and not recipe.get("frozen"):
        offered |= {"augmentation", "strong augmentation"}
    return [each for each in migration.paper_uses(record) if each not in offered]


def run_row(record: Record) -> dict[str, Any]:
    spec, terms = record.spec, record.diagnostics.get("divergence", {})
    return {
        "run_id": record.run_id,
        "dataset": spec.dataset,
        "noise": spec.noise,
        "rate": spec.rate,
        "actual_rate": record.data.get("actual_rate"),
        "method": spec.method,
        "seed": spec.seed,
        "status": record.status,
        **_scores(record),
        **{name: terms.get(name) for name in THEOREM_TERMS},
        "reason": record.reason,
        "settings": as_words(spec.settings),
        "changed_settings": as_words(record.changed_settings),
        "privileges": " ".join(record.privileges),
        "ensemble": migration.is_ensemble(record),
        "recipe_lacks": ", ".join(_recipe_lacks(record)),
        "recipe": spec.recipe_name,
        "changed_recipe": as_words(migration.changed_recipe(record)),
        "backbone": spec.recipe["backbone"] + " + ngrams" * spec.recipe.get("ngrams", False),
        **{name: spec.recipe[name] for name in ("epochs", "val_fraction")},
        **{name: spec.recipe[name] for name in ("optimizer", "lr", "weight_decay")},
        "frozen": spec.recipe.get("frozen", False),
        "image_size": spec.recipe.get("image_size"),
        "trial": spec.tuning and spec.tuning.trial,
        "trials": spec.tuning.trials if spec.tuning else 0,
        "subset": spec.subset,
        "trusted": spec.trusted,
        **{name: record.data.get(name) for name in ("n_train", "n_val", "n_test")},
        "precision": spec.precision,
        "execution": spec.execution,
        **{name: record.environment.get(name) for name in _ENVIRONMENT},
        **_hashes(record),
        "format": record.format,
    }


def curve_names(stored: Iterable[str]) -> list[str]:
    """The engine's curves, then those that methods logged."""
    return [*CURVES, *sorted({*stored} - {*CURVES})]


def curve_rows(record: Record, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    spec = record.spec
    run = (
        record.run_id,
        escape_formula(spec.dataset),
        spec.noise,
        spec.rate,
        spec.method,
        spec.seed,
    )
    epochs = zip_longest(*(record.curves.get(name, []) for name in names))
    return ((*run, epoch, *values) for epoch, values in enumerate(epochs, 1))
