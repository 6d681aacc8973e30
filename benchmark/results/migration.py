"""Older records in today's terms. The stored files are never rewritten."""

from typing import Any

from ..config.presets import RECIPES
from .record import Record

_ENSEMBLES = ("dividemix", "elr-plus")
# Up to format 2, these had a fixed beta by default.
_DAT_VARIANTS = ("dat", "dat-clean")
# Those whose defaults have changed since format 2.
_RECIPE_FIELDS = ("backbone", "optimizer", "lr", "weight_decay", "schedule")


def is_ensemble(record: Record) -> bool:
    return record.ensemble if record.format > 2 else record.spec.method in _ENSEMBLES


def paper_uses(record: Record) -> list[str]:
    if record.format > 2:
        return record.paper_uses
    from ..methods import METHODS, Method  # It imports torch, which newer records spare.

    return list(METHODS.get(record.spec.method, Method).paper_uses)


def changed_settings(record: Record) -> dict[str, Any]:
    """What `--set` must give today for the method to get the stored settings."""
    spec = record.spec
    if record.format > 2 or spec.tuning or spec.method not in _DAT_VARIANTS:
        return record.changed_settings
    named = RECIPES.get(spec.recipe_name)
    carried = named.settings.get(spec.method, {}) if named else {}
    beta = spec.settings["beta"]
    return record.changed_settings | ({} if beta == carried.get("beta") else {"beta": beta})


def changed_recipe(record: Record) -> dict[str, Any]:
    """Where the recipe departs from what its name means today."""
    spec = record.spec
    if record.format > 2 or spec.recipe_name not in RECIPES:
        return record.changed_recipe
    # A tuned run's rate and decay were searched, and giving them would pin them.
    names = [each for each in _RECIPE_FIELDS if not (spec.tuning and each in spec.tuning.recipe)]
    today = RECIPES[spec.recipe_name].recipe
    moved = {name: spec.recipe[name] for name in names if spec.recipe[name] != getattr(today, name)}
    return record.changed_recipe | moved
