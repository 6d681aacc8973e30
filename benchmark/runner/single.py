"""One method on all of one data set, as `train` and `audit` need it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from dat_bench.data.dataset import Dataset
from dat_bench.errors import UsageError, match_name
from dat_bench.inputs.options import DataOptions
from dat_bench.inputs.origins import Origin
from dat_bench.runner.crashes import Crash
from dat_bench.runner.experiment import read_experiment
from dat_bench.runner.job import Job
from dat_bench.runner.material import Material
from dat_bench.runner.plan import Plan, make_plan
from dat_bench.runner.progress import Display
from dat_bench.runner.worker import Worker

T = TypeVar("T")
_OPTIONS = (
    *DataOptions.model_fields,
    *(
        "noise",
        "recipe",
        "backbone",
        "frozen",
        "image_size",
        "epochs",
        "val_fraction",
        "trusted",
        "set",
    ),
    *("precision", "jobs", "timeout", "debug", "devices", "data_dir", "plugins"),
)


@dataclass(frozen=True)
class Single:
    plan: Plan
    job: Job

    @property
    def material(self) -> Material:
        return self.plan.materials[self.job.spec.data_fingerprint]

    @property
    def origin(self) -> Origin:
        return self.plan.origins[self.job.spec.data_fingerprint]

    @property
    def classes(self) -> list[str]:
        dataset = self.material.dataset
        names = dataset.class_names or [str(each) for each in range(dataset.num_classes)]
        return list(names)[: self.job.spec.noise.known_classes]

    def carry_out(
        self, work: Callable[[Job, Dataset, Worker], T], jobs: list[Job], quiet: bool
    ) -> list[T]:
        """In worker processes, as a sweep's runs are. The results are in the order of `jobs`."""
        results = {}
        with self.plan.local_pool(jobs) as pool, Display(jobs, quiet) as display:
            for job, outcome in pool.map(work, jobs, lambda: display.tick(pool.under_way())):
                if isinstance(outcome, Crash):
                    raise UsageError(f"Training failed: {outcome.reason}")
                results[job.spec.seed] = outcome
                display.count(job)
        return [results[job.spec.seed] for job in jobs]


def plan_single(
    data: Any, method: str, seed: int, options: dict[str, Any], quiet: bool, is_audit: bool = False
) -> Single:
    given = {match_name("option", k, _OPTIONS): v for k, v in options.items() if v is not None}
    fixed = {"datasets": [data], "methods": method, "seeds": 1, "first_seed": seed}
    experiment = read_experiment(**{"noise": "given"} | given | fixed)  # type: ignore[arg-type]
    plan = make_plan(replace(experiment, hold_out=False, is_audit=is_audit), quiet=quiet)
    if len(plan.jobs) != 1:
        raise UsageError("Give one data set, one method, one noise and one value for each setting.")
    return Single(plan, plan.jobs[0])
