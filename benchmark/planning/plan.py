"""From an experiment to checked jobs. Every mistake surfaces here, before any training."""

import heapq
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from ..config.experiment import Experiment, Resources
from ..data.builtin import data_folder, load_dataset
from ..data.dataset import Dataset
from ..data.noise import Noise
from ..data.noise_types import NOISE_TYPES
from ..data.sources.source import Source
from ..data.sources.summary import show_summaries
from ..networks.backbones import check_backbone_fits
from ..plugins import load_plugins
from ..results.folder import ResultsFolder
from ..training.diagnostics import DIAGNOSTICS
from ..utils.errors import UsageError
from .devices import Machine, find_machine
from .grid import ResolvedGrid, resolve_grids
from .job import Job, JobMaker, noise_model, obstacle
from .prepared_data import PreparedData, prepare_data
from .search_space import SearchSpace
from .tuner import Tuner


@dataclass(frozen=True)
class Plan:
    # The whole grid, and this command's shard of it.
    grid: list[Job]
    jobs: list[Job]
    # The jobs with no result yet, longest first so that none is left running alone at the end.
    pending: list[Job]
    # Both are by the data's fingerprint.
    data: dict[str, PreparedData]
    sources: dict[str, Source]
    machine: Machine
    resources: Resources
    folder: ResultsFolder
    made_at: float

    @property
    def input_files(self) -> list[Path]:
        """The tables and arrays that the data was read from."""
        return [file for each in self.sources.values() for file in each.files]

    def worker_devices(self, jobs: list[Job]) -> list[str]:
        """The device of each worker that these jobs would keep busy on this machine."""
        most = 1 if self.resources.debug else self.resources.jobs
        return self.machine.worker_devices({job.backbone.heavy for job in jobs}, most)[: len(jobs)]


def make_plan(
    experiment: Experiment,
    quiet: bool = True,
    load: Callable[[str, Path], Dataset] = load_dataset,
    machine_for: Callable[[Resources], Machine] = lambda each: find_machine(each.devices),
) -> Plan:
    resources, made_at = experiment.resources, time.time()
    load_plugins(experiment.plugins)
    grids = resolve_grids(experiment, load)
    _check_resources(resources, grids)
    machine = machine_for(resources)
    if machine.on_cpu and any(grid.execution == "graph" for grid in experiment.grids):
        raise UsageError("--execution graph needs a CUDA device.")
    folder = ResultsFolder(resources.out)

    prepared: dict[object, PreparedData] = {}
    data, sources, tuner = {}, {}, Tuner(folder)
    jobs: dict[str, Job] = {}
    summaries = []
    for grid in grids:
        key = (id(grid.source), grid.recipe.preparation)
        if key not in prepared:
            prepared[key] = prepare_data(grid.source, grid.recipe, experiment.hold_out)
            summary = prepared[key].summary
            summaries.append(replace(summary, facts=summary.facts + grid.facts))
        dataset = prepared[key].dataset
        data[dataset.fingerprint], sources[dataset.fingerprint] = prepared[key], grid.source
        for job in _jobs(experiment, grid, dataset, machine, tuner):
            # Grids may overlap. Their common run is done once, with the diagnostics of both.
            asked = jobs.get(job.spec.run_id, job).diagnostics
            jobs[job.spec.run_id] = replace(job, diagnostics=job.diagnostics | asked)
    show_summaries(summaries, quiet)

    whole = list(jobs.values())
    ours = _shard(whole, *resources.shard) if resources.shard else whole
    pending = [
        job for job in ours if job.debug or not job.is_answered_by(folder.get(job.spec.run_id))
    ]
    pending.sort(key=lambda job: -job.cost)
    return Plan(whole, ours, pending, data, sources, machine, resources, folder, made_at)


def _check_resources(resources: Resources, grids: list[ResolvedGrid]) -> None:
    if resources.debug and (resources.cluster or resources.timeout):
        raise UsageError("--debug runs in this process, so it takes no --cluster or --timeout.")
    if resources.tensorboard and resources.cluster:
        raise UsageError("--tensorboard needs workers on this machine: leave out --cluster.")
    if resources.tensorboard and find_spec("tensorboard") is None:
        raise UsageError("--tensorboard needs TensorBoard: pip install tensorboard")
    if resources.cluster and any(None in each.source.options.values() for each in grids):
        raise UsageError("Workers on a cluster read the data themselves: save it to a file.")


def _shard(jobs: list[Job], number: int, count: int) -> list[Job]:
    """Each job, the longest first, goes to the lightest shard, whether it is done or not."""
    loads = [(0.0, each) for each in range(1, min(count, len(jobs)) + 1)]
    ours = []
    for job in sorted(jobs, key=lambda job: -job.cost):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + job.cost, shard))
        ours += [job] * (shard == number)
    return ours


def _jobs(
    experiment: Experiment, grid: ResolvedGrid, dataset: Dataset, machine: Machine, tuner: Tuner
) -> Iterator[Job]:
    options, recipe, resources = grid.options, grid.recipe, experiment.resources
    check_backbone_fits(recipe.network, dataset.name, dataset.input_shape)
    maker = JobMaker(
        dataset,
        grid.recipe_name,
        recipe,
        options.subset,
        options.trusted,
        machine.precision_for(recipe, options.precision),
        "eager" if resources.debug and options.execution == "auto" else options.execution,
        machine,
    )
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    noises = list(_noises(grid, dataset, data_folder(resources.data_dir)))
    diagnostics = frozenset(name for name in DIAGNOSTICS if getattr(options, name))
    tensorboard = resources.out.expanduser().absolute() / "tensorboard"
    plugins = {"plugins": [*map(str, experiment.plugins)]} if experiment.plugins else {}

    for seed, (noise, noise_options), config in product(seeds, noises, grid.methods):
        if config.optional and obstacle(config.method, dataset, noise):
            continue
        job = maker.job(config.method, noise, seed)
        specs, settings, fields = [job.spec], config.changed_settings, grid.changed_recipe
        if experiment.tuning or options.tuned:
            given = [*config.given_settings, *(f"recipe.{each}" for each in grid.given_recipe)]
            space = SearchSpace(config.method, recipe, given, grid.usual_optimizer)
            if experiment.tuning:
                specs = tuner.trials(job.spec, space, options.trials)
            else:
                specs = [tuner.tuned(job.spec, space)]
            # A value that the user fixed changes the search, so the report must show it.
            settings, fields = settings | space.pinned_settings, fields | space.pinned_fields
        for spec in specs:
            yield replace(
                job,
                spec=spec,
                changed_settings=settings,
                changed_recipe=fields,
                source=grid.source.options | noise_options | plugins,
                # The report draws one seed's features, so the others are spared the cost.
                diagnostics=diagnostics if seed == seeds[0] else diagnostics - {"features"},
                checkpoint_seconds=resources.checkpoint_every,
                debug=resources.debug,
                tensorboard=tensorboard if resources.tensorboard else None,
            )


def _noises(
    grid: ResolvedGrid, dataset: Dataset, data_dir: Path
) -> Iterator[tuple[Noise, dict[str, str]]]:
    """Each noise of the grid, with the option that names its file if it has one."""
    for asked in grid.noises:
        noise = noise_model(asked, dataset, data_dir)
        if noise.code and not grid.recipe.frozen:
            noise.corrupt(dataset, grid.options.first_seed)  # A faulty plugin fails now, and once.
        from_file = NOISE_TYPES[asked.kind].takes == "file"
        yield noise, {"noise": f"{asked.kind}:{asked.argument}"} if from_file else {}
