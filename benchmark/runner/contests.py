"""A grid's names resolved into recipes and methods with checked settings. No data is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product
from math import prod
from typing import Any

from dat_bench.data.noise_types import NoiseRequest, parse_noise
from dat_bench.data.sources import DATASETS
from dat_bench.errors import UsageError, explained, match_name
from dat_bench.methods import METHODS, Method
from dat_bench.methods.settings import declared_settings
from dat_bench.runner.experiment import Experiment, Grid
from dat_bench.training.backbones import BACKBONES
from dat_bench.training.batches import SMALLEST_BATCH
from dat_bench.training.cookbook import RECIPES
from dat_bench.training.recipes import Recipe

MOST_RUNS = 200_000


@dataclass(frozen=True)
class Entrant:
    method: Method
    changed_settings: dict[str, Any]


@dataclass(frozen=True)
class Contest:
    """One data set and recipe of a grid."""

    grid: Grid
    dataset: str
    noises: list[NoiseRequest]
    recipe_name: str
    recipe: Recipe
    changed_recipe: dict[str, Any]
    entrants: list[Entrant]


def contests_of(experiment: Experiment) -> list[Contest]:
    if (total := sum(map(_count_runs, experiment.grids))) > MOST_RUNS:
        raise UsageError(f"That is {total:,} runs, and one command takes at most {MOST_RUNS:,}.")
    contests = [contest for grid in experiment.grids for contest in _contests(grid)]
    entered = {each.method.name for contest in contests for each in contest.entrants}
    for owner in {_owner(each) for each in experiment.adjusted} - entered - {"recipe"}:
        raise UsageError(f"There are settings for {owner!r}, but it is not among --methods.")
    return contests


def _missing_packages(method: type[Method]) -> list[str]:
    return [each for each in method.requires if find_spec(each) is None]


def check_installed(method: type[Method]) -> None:
    if missing := " ".join(_missing_packages(method)):
        raise UsageError(f"{method.name} needs {missing}: pip install {missing}")


def _owner(name: str) -> str:
    return match_name("method", name, [*METHODS, "recipe"])


def _method_names(grid: Grid) -> list[str]:
    names = [match_name("method", each, [*METHODS, "all"]) for each in grid.methods]
    if "all" not in names:
        return names
    return [
        name
        for name, method in METHODS.items()
        if name in names
        or (
            not _missing_packages(method)
            and (grid.trusted or "trusted" not in method().privileges())
        )
    ]


def _count_runs(grid: Grid) -> int:
    def variants(owner: str) -> int:
        return prod(len(v) for (whose, _), v in grid.set.items() if _owner(whose) == owner)

    cells = len(grid.datasets) * len(parse_noise(grid.noise)) * grid.seeds
    return cells * variants("recipe") * sum(map(variants, _method_names(grid)))


def _sweep(grid: Grid, owner: str, known: list[str]) -> Iterator[dict[str, Any]]:
    """Every combination of the values set for `owner`."""
    chosen = {
        match_name(f"{owner} setting", name, known): values
        for (whose, name), values in grid.set.items()
        if _owner(whose) == owner
    }
    return (dict(zip(chosen, values, strict=True)) for values in product(*chosen.values()))


def _changes(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults[name]}


def _contests(grid: Grid) -> Iterator[Contest]:
    flags = grid.model_dump(include={"backbone", "epochs", "val_fraction"}, exclude_none=True)
    noises = parse_noise(grid.noise)
    for dataset in (match_name("data set", each, DATASETS) for each in grid.datasets):
        name = match_name("recipe", grid.recipe or DATASETS[dataset].recipe, RECIPES)
        defaults = RECIPES[name].recipe.model_dump()
        for changes in _sweep(grid, "recipe", list(Recipe.model_fields)):
            for both in flags.keys() & changes.keys():
                raise UsageError(f"{both} is given twice: as itself and as recipe.{both}.")
            fields = defaults | changes | flags
            fields["backbone"] = match_name("backbone", str(fields["backbone"]), BACKBONES)
            with explained():
                recipe = Recipe(**fields)
            changed = _changes(recipe.model_dump(), defaults)
            entrants = list(_entrants(grid, name))
            yield Contest(grid, dataset, noises, name, recipe, changed, entrants)


def _entrants(grid: Grid, recipe_name: str) -> Iterator[Entrant]:
    for name in _method_names(grid):
        check_installed(METHODS[name])
        declared = declared_settings(METHODS[name])
        defaults = {key: each.default for key, each in declared.items()}
        defaults |= RECIPES[recipe_name].settings.get(name, {})
        for changes in _sweep(grid, name, list(declared)):
            with explained(name):
                method = METHODS[name](**defaults | changes)
            if "trusted" in method.privileges() and grid.trusted < SMALLEST_BATCH:
                raise UsageError(f"{name} learns from a trusted set: add, say, --trusted 100.")
            yield Entrant(method, _changes(method.settings, defaults))
