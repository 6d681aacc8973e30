"""A grid's names resolved into recipes and methods with checked settings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ..config.assignments import values_to_run
from ..config.data_options import DataOptions
from ..config.experiment import Experiment, Grid
from ..config.presets import RECIPES
from ..config.recipe import Recipe
from ..data.builtin import data_folder, load_dataset
from ..data.dataset import Dataset
from ..data.noise_types import NoiseRequest, parse_noise
from ..data.sources.opening import open_source
from ..data.sources.source import ArraySource, Source
from ..methods import METHODS, Method
from ..methods.settings import declared_settings, settings_model
from ..training.batches import SMALLEST_BATCH
from ..utils.errors import UsageError, as_usage_error, match_name
from .method_groups import expand
from .recipe_choice import choose_recipe

MOST_RUNS = 200_000
_RECIPE_FLAGS = {"backbone", "frozen", "image_size", "epochs", "val_fraction"}


@dataclass(frozen=True)
class MethodConfig:
    """A method with one value for each of its settings."""

    method: Method
    changed_settings: dict[str, Any]
    # What the user set, even to its default.
    given_settings: list[str]
    # It came in with a group, and stays out where the data lacks what it needs.
    optional: bool


@dataclass(frozen=True)
class ResolvedGrid:
    """The part of a grid that has one data set and one recipe."""

    options: Grid
    source: Source
    noises: list[NoiseRequest]
    recipe_name: str
    recipe: Recipe
    changed_recipe: dict[str, Any]
    given_recipe: list[str]
    # The optimiser that the recipe has before any change.
    usual_optimizer: str
    methods: list[MethodConfig]
    facts: list[str]


def resolve_grids(
    experiment: Experiment, load: Callable[[str, Path], Dataset] = load_dataset
) -> list[ResolvedGrid]:
    counts = (_count_runs(e) * (e.trials if experiment.tuning else 1) for e in experiment.grids)
    if (total := sum(counts)) > MOST_RUNS:
        raise UsageError(f"That is {total:,} runs, and one command takes at most {MOST_RUNS:,}.")
    data_dir = data_folder(experiment.resources.data_dir)
    sources: dict[Any, Source] = {}
    resolved: list[ResolvedGrid] = []
    for grid in experiment.grids:
        options = [getattr(grid, each) for each in DataOptions.model_fields]
        for data in grid.datasets:
            key = tuple(map(_identity, (data, *options)))
            if key not in sources:
                sources[key] = open_source(data, data_dir, grid, load, not experiment.is_audit)
            resolved += _resolve(experiment, grid, sources[key])
    included = {each.method.name for part in resolved for each in part.methods}
    for owner in {_owner(each) for each in experiment.adjusted} - included - {"recipe"}:
        raise UsageError(f"There are settings for {owner!r}, but it is not among --methods.")
    return resolved


def _identity(option: Any) -> Any:
    """Equal for grids that name the same data, so that it is read once."""
    names = isinstance(option, list) and all(isinstance(each, str) for each in option)
    return str(option) if names or isinstance(option, str | Path) else id(option)


def _missing_packages(method: type[Method]) -> list[str]:
    return [each for each in method.requires if find_spec(each) is None]


def check_installed(method: type[Method]) -> None:
    if missing := " ".join(_missing_packages(method)):
        raise UsageError(f"{method.name} needs {missing}: pip install {missing}")


def _owner(name: str) -> str:
    return match_name("method", name, [*METHODS, "recipe"])


def _method_names(grid: Grid) -> list[str]:
    def can_run(method: type[Method]) -> bool:
        has_trusted = grid.trusted or "trusted" not in method().privileges()
        return bool(has_trusted) and not _missing_packages(method)

    return [name for name, must in expand(grid.methods).items() if must or can_run(METHODS[name])]


def _count_runs(grid: Grid) -> int:
    def variants(owner: str) -> int:
        return prod(map(len, _values(grid, owner).values()))

    cells = (
        len(grid.datasets) * len(parse_noise(grid.noise or [ArraySource.usual_noise])) * grid.seeds
    )
    return cells * variants("recipe") * sum(map(variants, _method_names(grid)))


def _values(grid: Grid, owner: str) -> dict[str, list[Any]]:
    """What is set for a method or the recipe, by setting."""
    method: Any = METHODS.get(owner)
    fields = (settings_model(method) if method else Recipe).model_fields
    found = {}
    for (whose, typed), given in grid.set.items():
        if _owner(whose) == owner:
            name = match_name(f"{owner} setting", typed, fields)
            found[name] = values_to_run(given, fields[name].annotation)
            if not found[name]:
                raise UsageError(f"{owner}.{name} is given no value.")
    return found


def _sweep(grid: Grid, owner: str) -> Iterator[dict[str, Any]]:
    """Every combination of the values set for `owner`."""
    chosen = _values(grid, owner)
    return (dict(zip(chosen, values, strict=True)) for values in product(*chosen.values()))


def _changes(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults[name]}


def _resolve(experiment: Experiment, grid: Grid, source: Source) -> Iterator[ResolvedGrid]:
    flags = grid.model_dump(include=_RECIPE_FLAGS, exclude_none=True)
    noises = parse_noise(grid.noise or [source.usual_noise])
    if experiment.one_run and not grid.noise:
        by_default = source.is_users and not experiment.is_audit
        noises = noises[-1:] if by_default else parse_noise(["given"])
    for changes in _sweep(grid, "recipe"):
        for both in flags.keys() & changes.keys():
            raise UsageError(f"{both} is given twice: as itself and as recipe.{both}.")
        changes |= flags
        choice = choose_recipe(experiment, grid, source, changes)
        yield ResolvedGrid(
            grid,
            source,
            noises,
            choice.name,
            choice.recipe,
            _changes(choice.recipe.model_dump(), choice.defaults),
            list(changes),
            choice.defaults["optimizer"],
            list(_method_configs(grid, choice.name)),
            choice.facts,
        )


def _method_configs(grid: Grid, recipe_name: str) -> Iterator[MethodConfig]:
    required = expand(grid.methods)
    for name in _method_names(grid):
        check_installed(METHODS[name])
        declared = declared_settings(METHODS[name])
        defaults = {key: each.default for key, each in declared.items()}
        defaults |= RECIPES[recipe_name].settings.get(name, {})
        for changes in _sweep(grid, name):
            with as_usage_error(name):
                method = METHODS[name](**defaults | changes)
            if "trusted" in method.privileges() and grid.trusted < SMALLEST_BATCH:
                raise UsageError(f"{name} learns from a trusted set: add, say, --trusted 100.")
            yield MethodConfig(
                method,
                _changes(method.settings, to_jsonable_python(defaults)),
                list(changes),
                not required[name],
            )
