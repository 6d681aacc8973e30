"""Run a grid's trials, and write down what they choose."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..config.experiment import read_experiment
from ..execution.sweep import execute
from ..planning.plan import Plan
from ..report.sensitivity import Sensitivity, sensitivities
from .run import plan_experiment


def tune(*, config: str | Path | None = None, quiet: bool = False, **options: Any) -> pd.DataFrame:
    """The choice for each method, data set and noise. `options` are `run`'s, and `trials`."""
    plan = plan_experiment(replace(read_experiment(config, **options), tuning=True), quiet)
    execute(plan, quiet)
    return pd.DataFrame(row for each in write_choices(plan) for row in each.choice_rows())


def write_choices(plan: Plan) -> list[Sensitivity]:
    """Return the plan's own studies, and write all of the folder's to tuned.csv."""
    trials = [each for each in plan.folder if each.is_trial]
    if rows := [row for each in sensitivities(trials) for row in each.choice_rows()]:
        plan.folder.table("tuned").write_records(rows)
    ours = {job.spec.tuning.study for job in plan.jobs if job.spec.tuning}
    return sensitivities(e for e in trials if e.spec.tuning and e.spec.tuning.study in ours)
