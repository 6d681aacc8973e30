"""A record as table rows. The rules for choosing an epoch are views of its curves."""

from collections.abc import Iterator
from itertools import zip_longest
from statistics import fmean
from typing import Any

from dat_bench.hashing import digest
from dat_bench.store.record import Record

CURVES = ("loss", "val_acc", "test_acc", "memorised", "balanced_acc")
CURVE_COLUMNS = ("run_id", "dataset", "noise", "rate", "method", "seed", "epoch", *CURVES)
THEOREM_TERMS = ("divergence", "divergence_hh", "risk_noisy", "risk_clean", "vc_term")
_ENVIRONMENT = ("device", "threads", "dat_bench", "torch", "numpy", "python")
# What must agree for methods to share a table, and for seeds to share a cell.
_COMPARISON = {
    "protocol",
    "dataset",
    "data_fingerprint",
    "subset",
    "trusted",
    "recipe",
    "backbone_code",
}
_VARIANT = {"method", "method_code", "settings", "precision", "execution"}


def as_words(values: dict[str, Any]) -> str:
    """`beta=15 held_out=true`: as `--set` takes them."""

    def word(value: Any) -> str:
        return value if isinstance(value, str) else str(value).lower().removesuffix(".0")

    return " ".join(f"{name}={word(value)}" for name, value in values.items())


def _late_mean(curve: list[float], parts: int) -> float | None:
    return round(fmean(curve[-max(1, len(curve) // parts) :]), 4) if curve else None


def _scores(record: Record) -> dict[str, Any]:
    curves = record.curves if record.status == "ok" else {}
    test, val, memorised = (
        [value for value in curves.get(name, []) if value is not None]
        for name in ("test_acc", "val_acc", "memorised")
    )
    best = val.index(max(val)) if val else None
    return {
        "acc_last": _late_mean(test, 20),
        "acc_val": None if best is None else test[best],
        "acc_oracle": max(test, default=None),
        "seconds": record.seconds,
        "val_epoch": None if best is None else best + 1,
        "noisy_val": _late_mean(val, 4),
        "memorised": _late_mean(memorised, 20),
    }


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
        "recipe": spec.recipe_name,
        "changed_recipe": as_words(record.changed_recipe),
        **{name: spec.recipe[name] for name in ("backbone", "epochs", "val_fraction")},
        "subset": spec.subset,
        "trusted": spec.trusted,
        **{name: record.data.get(name) for name in ("n_train", "n_val", "n_test")},
        "precision": spec.precision,
        "execution": spec.execution,
        **{name: record.environment.get(name) for name in _ENVIRONMENT},
        # A letter first, or a spreadsheet would read a hash like 12e345 as a number.
        "method_code": f"m{spec.method_code}",
        "noise_code": spec.noise_code and f"n{spec.noise_code}",
        "comparison": f"c{digest(spec.model_dump(include=_COMPARISON), 8)}",
        "variant": f"v{digest(spec.model_dump(include=_VARIANT), 8)}",
        "format": record.format,
    }


def curve_rows(record: Record) -> Iterator[tuple[Any, ...]]:
    spec = record.spec
    run = (record.run_id, spec.dataset, spec.noise, spec.rate, spec.method, spec.seed)
    epochs = zip_longest(*(record.curves.get(name, []) for name in CURVES))
    return ((*run, epoch, *values) for epoch, values in enumerate(epochs, 1))
