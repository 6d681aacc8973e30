"""One method on all of one data set, as `train` and `audit` need it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..config.data_options import DataOptions
from ..config.experiment import read_experiment
from ..data.collection import Collection
from ..data.sources.source import Source
from ..execution.display import Display
from ..execution.local_pool import LocalPool
from ..execution.worker import Work
from ..planning.job import Job
from ..planning.plan import Plan, make_plan
from ..planning.prepared_data import PreparedData
from ..utils.errors import UsageError, match_name

_TRAINING = ("noise", "recipe", "backbone", "frozen", "image_size", "epochs", "val_fraction")
_MACHINE = ("precision", "jobs", "timeout", "debug", "devices", "data_dir", "plugins")
_OPTIONS = (*DataOptions.model_fields, *_TRAINING, "trusted", "set", *_MACHINE)


@dataclass(frozen=True)
class SingleRun:
    plan: Plan
    job: Job

    @property
    def data(self) -> PreparedData:
        return self.plan.data[self.job.spec.data_fingerprint]

    @property
    def source(self) -> Source:
        return self.plan.sources[self.job.spec.data_fingerprint]

    @property
    def samples(self) -> Collection:
        """The training samples as the user gave them."""
        return self.source.train

    @property
    def classes(self) -> list[str]:
        dataset = self.data.dataset
        names = dataset.class_names or [str(each) for each in range(dataset.num_classes)]
        return list(names)[: self.job.noise.known_classes]

    def each_result[T](
        self, work: Work[T], jobs: list[Job], quiet: bool
    ) -> Iterator[tuple[Job, T]]:
        """Do `work` on each of these variants of its job, in worker processes."""
        if jobs:
            with LocalPool.for_plan(self.plan, jobs) as pool, Display(jobs, quiet) as display:
                yield from pool.each_result(work, jobs, display)


def plan_single_run(
    data: Any,
    method: str | tuple[str, ...],
    seed: int,
    options: dict[str, Any],
    quiet: bool,
    is_audit: bool = False,
) -> SingleRun:
    """With several methods, the plan has a job for each."""
    given = {match_name("option", k, _OPTIONS): v for k, v in options.items() if v is not None}
    fixed = {"datasets": [data], "methods": method, "seeds": 1, "first_seed": seed}
    experiment = read_experiment(**given | fixed)  # type: ignore[arg-type]
    plan = make_plan(replace(experiment, one_run=True, is_audit=is_audit), quiet)
    if len(plan.jobs) != (1 if isinstance(method, str) else len(method)):
        raise UsageError("Give one data set, one method, one noise and one value for each setting.")
    return SingleRun(plan, plan.jobs[0])
