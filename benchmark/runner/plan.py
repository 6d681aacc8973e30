"""From an experiment to checked jobs. Every mistake surfaces here, before any training."""

import heapq
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from dat_bench.data.dataset import Dataset
from dat_bench.data.noise import Noise
from dat_bench.data.noise_types import NOISE_TYPES
from dat_bench.data.sources import data_folder, load_dataset
from dat_bench.data.splits import split_sizes
from dat_bench.errors import UsageError
from dat_bench.inputs.origins import Origin
from dat_bench.inputs.summary import show_summaries
from dat_bench.methods import Method
from dat_bench.plugins import load_plugins
from dat_bench.runner.contests import Contest, contests_of
from dat_bench.runner.debugging import ThisProcess
from dat_bench.runner.devices import Machine, find_machine
from dat_bench.runner.experiment import Experiment, Grid, Resources
from dat_bench.runner.fingerprint import backbone_code, code_fingerprint, plugin_code
from dat_bench.runner.job import Job
from dat_bench.runner.local_pool import LocalPool
from dat_bench.runner.material import Material, material_of
from dat_bench.store.folder import ResultsFolder
from dat_bench.training.backbones import backbone_named, check_fit, forward_flops
from dat_bench.training.diagnostics import DIAGNOSTICS
from dat_bench.training.spec import Execution, RunSpec
from dat_bench.tuning.search import SearchSpace
from dat_bench.tuning.specs import Tuner

# A step's fixed cost in Python, as floating-point operations a sample.
_OVERHEAD_FLOPS = 5e5


@dataclass(frozen=True)
class Plan:
    # The whole grid, and this command's shard of it.
    grid: list[Job]
    jobs: list[Job]
    # The jobs with no result yet, longest first so that none is left running alone at the end.
    pending: list[Job]
    # By fingerprint.
    materials: dict[str, Material]
    origins: dict[str, Origin]
    machine: Machine
    resources: Resources
    folder: ResultsFolder
    made_at: float

    @property
    def input_files(self) -> list[Path]:
        """The tables and arrays that the data was read from."""
        return [file for each in self.origins.values() for file in each.files]

    def slots(self) -> list[str]:
        """The devices of the workers that the pending jobs would keep busy."""
        return self._slots(self.pending)[: len(self.pending)]

    def local_pool(self, jobs: list[Job] | None = None) -> LocalPool:
        slots = self._slots(self.pending if jobs is None else jobs)
        if self.resources.debug:
            return LocalPool(self.machine, slots, self.materials, process=ThisProcess)
        return LocalPool(self.machine, slots, self.materials, timeout=self.resources.timeout)

    def _slots(self, jobs: list[Job]) -> list[str]:
        most = 1 if self.resources.debug else self.resources.jobs
        return self.machine.slots({job.spec.recipe.network for job in jobs}, most)


def make_plan(
    experiment: Experiment, load: Callable[[str, Path], Dataset] = load_dataset, quiet: bool = True
) -> Plan:
    resources, made_at = experiment.resources, time.time()
    _check_resources(resources)
    load_plugins(experiment.plugins)
    contests = contests_of(experiment, load)
    machine = _machine(experiment, contests)
    folder = ResultsFolder(resources.out)

    made: dict[object, Material] = {}
    materials, origins, tuner = {}, {}, Tuner(folder)
    jobs: dict[str, Job] = {}
    for contest in contests:
        recipe = contest.recipe
        view = (id(contest.origin), recipe.extractor, recipe.frozen, recipe.image_size)
        if view not in made:
            made[view] = material_of(contest.origin, recipe, experiment.hold_out)
        fingerprint = made[view].dataset.fingerprint
        materials[fingerprint], origins[fingerprint] = made[view], contest.origin
        for job in _jobs(experiment, contest, made[view].dataset, machine, tuner):
            asked = jobs.get(job.spec.run_id, job).diagnostics
            jobs[job.spec.run_id] = replace(job, diagnostics=job.diagnostics | asked)

    show_summaries((each.summary for each in made.values()), quiet)
    grid = list(jobs.values())
    ours = shard_of(grid, *resources.shard) if resources.shard else grid
    pending = [
        job for job in ours if job.debug or not job.is_answered_by(folder.get(job.spec.run_id))
    ]
    pending.sort(key=lambda job: -job.cost)
    return Plan(grid, ours, pending, materials, origins, machine, resources, folder, made_at)


def _check_resources(resources: Resources) -> None:
    if resources.debug and (resources.cluster or resources.timeout):
        raise UsageError("--debug runs in this process, so it takes no --cluster or --timeout.")
    if resources.tensorboard and resources.cluster:
        raise UsageError("--tensorboard needs workers on this machine: leave out --cluster.")
    if resources.tensorboard and find_spec("tensorboard") is None:
        raise UsageError("--tensorboard needs TensorBoard: pip install tensorboard")


def shard_of(jobs: list[Job], number: int, count: int) -> list[Job]:
    """Each job, the longest first, goes to the lightest shard. Nothing done so far plays a part."""
    loads = [(0.0, each) for each in range(1, min(count, len(jobs)) + 1)]
    ours = []
    for job in sorted(jobs, key=lambda job: -job.cost):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + job.cost, shard))
        ours += [job] * (shard == number)
    return ours


def _machine(experiment: Experiment, contests: list[Contest]) -> Machine:
    if experiment.resources.cluster is None:
        machine = find_machine(experiment.resources.devices)
    else:
        if any(None in each.origin.source.values() for each in contests):
            raise UsageError("Workers on a cluster read the data themselves: save it to a file.")
        from dat_bench.cluster.link import cluster_machine  # It needs Dask, an extra.

        machine = cluster_machine(experiment.resources)
    if machine.on_cpu and any(grid.execution == "graph" for grid in experiment.grids):
        raise UsageError("--execution graph needs a CUDA device.")
    return machine


def _privileges(method: Method, dataset: Dataset, noise: Noise) -> list[str]:
    """What the method will in fact be told."""
    told = method.privileges()
    if "transition" in told and noise.known_classes:
        raise UsageError(f"{method.name} needs a transition matrix, and open-set noise has none.")
    if dataset.knows_truth:
        return sorted(told)
    if told - {"noise_rate"}:
        raise UsageError(f"{method.name} needs true labels, which {dataset.name} does not have.")
    return []


def _noises(
    contest: Contest, dataset: Dataset, data_dir: Path
) -> Iterator[tuple[Noise, dict[str, str]]]:
    """Each with what would be needed, beside its name, to ask for it again."""
    for asked in contest.noises:
        noise = replace(asked.on(dataset, data_dir), code=plugin_code("noise type", asked.kind))
        if noise.code and not contest.recipe.frozen:
            # A faulty plugin should fail now, and once.
            noise.corrupt(dataset, contest.grid.first_seed)
        from_file = NOISE_TYPES[asked.kind].takes == "file"
        yield noise, {"noise": f"{asked.kind}:{asked.argument}"} if from_file else {}


def _execution(
    grid: Grid, method: type[Method], backbone_code: str, machine: Machine, resources: Resources
) -> Execution:
    """Replay gives the very weights of eager steps, but only our own code is known to allow it."""
    if grid.execution != "auto":
        return grid.execution
    ours = method.__module__.startswith("dat_bench.") and not backbone_code
    return "graph" if ours and not (machine.on_cpu or resources.debug) else "eager"


def _jobs(
    experiment: Experiment, contest: Contest, dataset: Dataset, machine: Machine, tuner: Tuner
) -> Iterator[Job]:
    grid, recipe, resources = contest.grid, contest.recipe, experiment.resources
    boards = resources.out.expanduser().absolute() / "tensorboard"
    available = len(dataset.train_labels)
    samples, _ = split_sizes(available, grid.subset, recipe.val_fraction, grid.trusted)
    samples = recipe.steps_per_epoch(samples) * recipe.batch_size
    check_fit(recipe.network, dataset.name, dataset.input_shape)
    backbone, code = backbone_named(recipe.network), backbone_code(recipe)
    flops = forward_flops(backbone, dataset.input_shape) + _OVERHEAD_FLOPS
    precision = machine.best_precision() if grid.precision == "auto" else grid.precision
    asked = frozenset(name for name in DIAGNOSTICS if getattr(grid, name))
    entrants = [each for each in contest.entrants if dataset.knows_truth or not each.optional]
    codes = {kind.name: code_fingerprint(kind) for kind in {type(e.method) for e in entrants}}
    noises = list(_noises(contest, dataset, data_folder(resources.data_dir)))
    seeds = range(grid.first_seed, grid.first_seed + grid.seeds)

    for seed, (noise, noise_source), entrant in product(seeds, noises, entrants):
        method = entrant.method
        spec = RunSpec(
            dataset=dataset.name,
            data_fingerprint=dataset.fingerprint,
            subset=None if grid.subset == available else grid.subset,
            trusted=grid.trusted,
            noise=noise,
            recipe_name=contest.recipe_name,
            recipe=recipe,
            backbone_code=code,
            method=method.name,
            method_code=codes[method.name],
            settings=method.settings,
            seed=seed,
            precision=precision,
            execution=_execution(
                grid, type(method), "" if recipe.frozen else code, machine, resources
            ),
        )
        specs, settings, fields = [spec], entrant.changed_settings, contest.changed_recipe
        if experiment.tuning or grid.tuned:
            given = [*entrant.given_settings, *(f"recipe.{each}" for each in contest.given_recipe)]
            space = SearchSpace(method, recipe, given, contest.usual_optimizer)
            if experiment.tuning:
                specs = tuner.trials(spec, space, grid.trials)
            else:
                specs = [tuner.tuned(spec, space)]
            # Pinning a value changes the search, so labels and repeating commands must show it.
            settings, fields = settings | space.pinned_settings, fields | space.pinned_fields
        job = Job(
            spec=spec,
            method=type(method),
            backbone=backbone,
            changed_settings=settings,
            changed_recipe=fields,
            privileges=_privileges(method, dataset, noise),
            # A training pass is about three forward passes.
            cost=recipe.epochs * flops * (3 * method.passes * samples + len(dataset.test_labels)),
            source=contest.origin.source | noise_source,
            noisy_test=dataset.noisy_test,
            # The report draws one seed's features, so the others are spared the cost.
            diagnostics=asked if seed == seeds[0] else asked - {"features"},
            threads=machine.threads(recipe.network),
            debug=resources.debug,
            tensorboard=boards if resources.tensorboard else None,
        )
        yield from (replace(job, spec=each) for each in specs)
