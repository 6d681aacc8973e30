"""From an experiment to checked jobs. Every mistake surfaces here, before any training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from dat_bench.data.dataset import Dataset
from dat_bench.data.noise import Noise
from dat_bench.data.sources import data_folder, load_dataset
from dat_bench.data.splits import split_sizes
from dat_bench.errors import UsageError
from dat_bench.methods import Method
from dat_bench.plugins import ADDED, load_plugins
from dat_bench.runner.contests import Contest, contests_of
from dat_bench.runner.devices import Machine, find_machine
from dat_bench.runner.experiment import Experiment
from dat_bench.runner.fingerprint import code_fingerprint
from dat_bench.runner.job import Job
from dat_bench.store.folder import ResultsFolder
from dat_bench.training.backbones import BACKBONES, check_fit, forward_flops
from dat_bench.training.diagnostics import DIAGNOSTICS
from dat_bench.training.spec import RunSpec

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


def make_plan(experiment: Experiment, load: Callable[[str, Path], Dataset] = load_dataset) -> Plan:
    resources = experiment.resources
    load_plugins(experiment.plugins)
    contests = contests_of(experiment)
    machine = find_machine(resources.devices)
    if machine.on_cpu and any(grid.execution == "graph" for grid in experiment.grids):
        raise UsageError("--execution graph needs a CUDA device.")

    data_dir = data_folder(resources.data_dir)
    datasets = {name: load(name, data_dir) for name in dict.fromkeys(c.dataset for c in contests)}
    jobs: dict[str, Job] = {}
    for contest in contests:
        for job in _jobs(contest, datasets[contest.dataset], machine, data_dir):
            asked = jobs.get(job.spec.run_id, job).diagnostics
            jobs[job.spec.run_id] = replace(job, diagnostics=job.diagnostics | asked)

    folder = ResultsFolder(resources.out)
    pending = [job for run_id, job in jobs.items() if not job.is_answered_by(folder.get(run_id))]
    pending.sort(key=lambda job: -job.cost)
    slots = machine.slots({job.spec.recipe.backbone for job in pending}, resources.jobs)
    return Plan(list(jobs.values()), pending, datasets, machine, slots[: len(pending)], folder)


def _plugin_code(kind: str, name: str) -> str:
    return code_fingerprint(ADDED[kind, name]) if (kind, name) in ADDED else ""


def _privileges(method: Method, dataset: Dataset, noise: Noise) -> list[str]:
    """What the method will in fact be told."""
    told = method.privileges()
    if "transition" in told and noise.known_classes:
        raise UsageError(f"{method.name} needs a transition matrix, and open-set noise has none.")
    if dataset.labels_are_true:
        return sorted(told)
    if told - {"noise_rate"}:
        raise UsageError(f"{method.name} needs true labels, which {dataset.name} does not have.")
    return []


def _jobs(contest: Contest, dataset: Dataset, machine: Machine, data_dir: Path) -> Iterator[Job]:
    grid, recipe = contest.grid, contest.recipe
    available = len(dataset.train_labels)
    samples, _ = split_sizes(available, grid.subset, recipe.val_fraction, grid.trusted)
    samples = recipe.steps_per_epoch(samples) * recipe.batch_size
    check_fit(recipe.backbone, dataset.name, dataset.input_shape)
    backbone, backbone_code = BACKBONES[recipe.backbone], _plugin_code("backbone", recipe.backbone)
    flops = forward_flops(backbone, dataset.input_shape) + _OVERHEAD_FLOPS
    precision = machine.best_precision() if grid.precision == "auto" else grid.precision
    asked = frozenset(name for name in DIAGNOSTICS if getattr(grid, name))
    kinds = {type(each.method) for each in contest.entrants}
    codes = {each.name: code_fingerprint(each) for each in kinds}
    noises = [
        replace(each.on(dataset, data_dir), code=_plugin_code("noise type", each.kind))
        for each in contest.noises
    ]
    seeds = range(grid.first_seed, grid.first_seed + grid.seeds)
    for noise in (each for each in noises if each.code):
        noise.corrupt(dataset, seeds[0])  # A faulty plugin should fail now, and once.

    for seed, noise, entrant in product(seeds, noises, contest.entrants):
        method = entrant.method
        spec = RunSpec(
            dataset=dataset.name,
            data_fingerprint=dataset.fingerprint,
            subset=None if grid.subset == available else grid.subset,
            trusted=grid.trusted,
            noise=noise,
            recipe_name=contest.recipe_name,
            recipe=recipe,
            backbone_code=backbone_code,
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
            backbone=backbone,
            changed_settings=entrant.changed_settings,
            changed_recipe=contest.changed_recipe,
            privileges=_privileges(method, dataset, noise),
            # The report draws one seed's features, so the others are spared the cost.
            diagnostics=asked if seed == seeds[0] else asked - {"features"},
            threads=machine.threads(recipe.backbone),
            # A training pass is about three forward passes.
            cost=recipe.epochs * flops * (3 * method.passes * samples + len(dataset.test_labels)),
        )
