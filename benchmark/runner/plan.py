"""From an experiment to checked jobs. Every mistake surfaces here, before any training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from dat_bench.data.dataset import Dataset
from dat_bench.data.noise import parse_noise
from dat_bench.data.sources import DATASETS, load_dataset
from dat_bench.data.splits import split_sizes
from dat_bench.errors import UsageError, explained, match_name
from dat_bench.methods import METHODS, Method
from dat_bench.methods.settings import declared_settings
from dat_bench.runner.devices import Machine, find_machine
from dat_bench.runner.experiment import Experiment, Grid
from dat_bench.runner.fingerprint import method_fingerprint
from dat_bench.runner.job import Job
from dat_bench.store.folder import ResultsFolder
from dat_bench.training.backbones import BACKBONES, check_fit, forward_flops
from dat_bench.training.batches import SMALLEST_BATCH
from dat_bench.training.diagnostics import DIAGNOSTICS
from dat_bench.training.recipes import RECIPES, Recipe
from dat_bench.training.spec import RunSpec

MOST_RUNS = 200_000
# A step's fixed cost in Python, as floating-point operations a sample.
_OVERHEAD_FLOPS = 5e5


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    # The jobs with no result yet, longest first so that none is left running alone at the end.
    pending: list[Job]
    datasets: dict[str, Dataset]
    machine: Machine
    slots: list[str]
    folder: ResultsFolder


@dataclass(frozen=True)
class _Contest:
    """One data set and recipe of a grid, with each method and its changed settings."""

    grid: Grid
    dataset: str
    recipe_name: str
    recipe: Recipe
    entrants: list[tuple[Method, dict[str, Any]]]


def make_plan(
    experiment: Experiment, load: Callable[[str, Path | None], Dataset] = load_dataset
) -> Plan:
    resources = experiment.resources
    _check_size(experiment.grids)
    contests = [contest for grid in experiment.grids for contest in _contests(grid)]
    entered = {method.name for contest in contests for method, _ in contest.entrants}
    for owner in {_owner(each) for each in experiment.adjusted} - entered - {"recipe"}:
        raise UsageError(f"There are settings for {owner!r}, but it is not among --methods.")
    machine = find_machine(resources.devices)
    if machine.on_cpu and any(grid.execution == "graph" for grid in experiment.grids):
        raise UsageError("--execution graph needs a CUDA device.")

    names = dict.fromkeys(contest.dataset for contest in contests)
    datasets = {name: load(name, resources.data_dir) for name in names}
    jobs: dict[str, Job] = {}
    for contest in contests:
        for job in _jobs(contest, datasets[contest.dataset], machine):
            asked = jobs.get(job.spec.run_id, job).diagnostics
            jobs[job.spec.run_id] = replace(job, diagnostics=job.diagnostics | asked)

    folder = ResultsFolder(resources.out)
    pending = [job for run_id, job in jobs.items() if not job.is_answered_by(folder.get(run_id))]
    pending.sort(key=lambda job: -job.cost)
    slots = machine.slots({job.spec.recipe.backbone for job in pending}, resources.jobs)
    return Plan(list(jobs.values()), pending, datasets, machine, slots[: len(pending)], folder)


def _owner(name: str) -> str:
    return match_name("method", name, [*METHODS, "recipe"])


def _check_size(grids: list[Grid]) -> None:
    total = 0
    for grid in grids:
        sweeps: dict[str, int] = {}
        for (owner, _), values in grid.set.items():
            sweeps[_owner(owner)] = sweeps.get(_owner(owner), 1) * len(values)
        variants = sum(sweeps.get(match_name("method", each, METHODS), 1) for each in grid.methods)
        cells = len(grid.datasets) * len(parse_noise(grid.noise)) * grid.seeds
        total += prod([variants, cells, sweeps.get("recipe", 1)])
    if total > MOST_RUNS:
        raise UsageError(f"That is {total:,} runs, and one command takes at most {MOST_RUNS:,}.")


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


def _contests(grid: Grid) -> Iterator[_Contest]:
    flags = grid.model_dump(include={"backbone", "epochs", "val_fraction"}, exclude_none=True)
    for dataset in (match_name("data set", each, DATASETS) for each in grid.datasets):
        name = match_name("recipe", grid.recipe or DATASETS[dataset].recipe, RECIPES)
        for changes in _sweep(grid, "recipe", list(Recipe.model_fields)):
            for both in flags.keys() & changes.keys():
                raise UsageError(f"{both} is given twice: as itself and as recipe.{both}.")
            fields = RECIPES[name].recipe.model_dump() | changes | flags
            fields["backbone"] = match_name("backbone", str(fields["backbone"]), BACKBONES)
            with explained():
                recipe = Recipe(**fields)
            yield _Contest(grid, dataset, name, recipe, list(_entrants(grid, name, recipe)))


def _entrants(
    grid: Grid, recipe_name: str, recipe: Recipe
) -> Iterator[tuple[Method, dict[str, Any]]]:
    for name in (match_name("method", each, METHODS) for each in grid.methods):
        declared = declared_settings(METHODS[name])
        defaults = {key: each.default_for(recipe.optimizer) for key, each in declared.items()}
        defaults |= RECIPES[recipe_name].settings.get(name, {})
        for changes in _sweep(grid, name, list(declared)):
            with explained(name):
                method = METHODS[name](**defaults | changes)
            if "trusted" in method.privileges() and grid.trusted < SMALLEST_BATCH:
                raise UsageError(f"{name} learns from a trusted set: add, say, --trusted 100.")
            yield method, _changes(method.settings, defaults)


def _jobs(contest: _Contest, dataset: Dataset, machine: Machine) -> Iterator[Job]:
    grid, recipe = contest.grid, contest.recipe
    available = len(dataset.train_labels)
    samples, _ = split_sizes(available, grid.subset, recipe.val_fraction, grid.trusted)
    check_fit(recipe.backbone, dataset.name, dataset.input_shape)
    flops = forward_flops(recipe.backbone, dataset.input_shape) + _OVERHEAD_FLOPS
    samples = min(samples, (recipe.max_batches or samples) * recipe.batch_size)
    changed_recipe = _changes(recipe.model_dump(), RECIPES[contest.recipe_name].recipe.model_dump())
    precision = machine.best_precision() if grid.precision == "auto" else grid.precision
    asked = frozenset(name for name in DIAGNOSTICS if getattr(grid, name))
    codes = {method.name: method_fingerprint(type(method)) for method, _ in contest.entrants}
    seeds = range(grid.first_seed, grid.first_seed + grid.seeds)

    for seed, noise, (method, changed) in product(seeds, parse_noise(grid.noise), contest.entrants):
        spec = RunSpec(
            dataset=dataset.name,
            data_fingerprint=dataset.fingerprint,
            subset=None if grid.subset == available else grid.subset,
            trusted=grid.trusted,
            noise=noise,
            recipe_name=contest.recipe_name,
            recipe=recipe,
            method=method.name,
            method_code=codes[method.name],
            settings=method.settings,
            seed=seed,
            precision=precision,
            execution=grid.execution,
        )
        yield Job(
            spec=spec,
            method=type(method),
            changed_settings=changed,
            changed_recipe=changed_recipe,
            privileges=sorted(method.privileges()),
            # The report draws one seed's features, so the others are spared the cost.
            diagnostics=asked if seed == seeds[0] else asked - {"features"},
            threads=machine.threads(recipe.backbone),
            # A training pass is about three forward passes.
            cost=recipe.epochs * flops * (3 * method.passes * samples + len(dataset.test_labels)),
        )
