"""`run`: plan a grid, and train the runs that have no result yet."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from ..config.experiment import Experiment, read_experiment
from ..execution.sweep import execute
from ..planning.plan import Plan, make_plan
from ..results.frames import runs_frame
from ..utils.errors import UsageError

log = logging.getLogger(__name__)


def run(*, config: str | Path | None = None, quiet: bool = False, **options: Any) -> pd.DataFrame:
    """Run a grid, and return its rows of runs.csv, stored ones included.

    `options` are the flags of `dat-bench run`, with underscores. Bad input raises UsageError
    before any training. A run that fails is logged, and has the status `failed`.
    """
    plan = plan_experiment(read_experiment(config, **options), quiet)
    runs = runs_frame(execute(plan, quiet))
    if failed := int((runs["status"] == "failed").sum()):
        log.warning("%d of %d runs failed; the column `reason` says why.", failed, len(runs))
    return runs


def plan_experiment(experiment: Experiment, quiet: bool) -> Plan:
    """Plan for this machine, or for the cluster that the experiment names."""
    if experiment.resources.cluster is None:
        return make_plan(experiment, quiet)
    if find_spec("distributed") is None:
        raise UsageError("--cluster needs Dask: pip install 'dask[distributed]'")
    from ..execution.dask_connection import cluster_machine

    return make_plan(experiment, quiet, machine_for=cluster_machine)
