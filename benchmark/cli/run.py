"""`dat-bench run`, `tune` and `reproduce`."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ..config.protocols import PROTOCOLS
from ..utils.errors import match_name
from .options import config_option, given, grid_options, prepare_workers, recipe_option

if TYPE_CHECKING:
    import pandas as pd

    from ..config.experiment import Experiment
    from ..planning.plan import Plan
    from ..report.table import Table

Tabulate = Callable[["Plan", "pd.DataFrame"], "list[Table]"]
_HINT = "Choose others with --datasets and --recipe; `dat-bench list` shows them."


@click.command("run")
@config_option
@recipe_option
@click.option("--tuned", is_flag=True, help="Use the settings that `tune` chose in --out.")
@grid_options
def run_command(dry_run: bool, estimate: bool, **flags: Any) -> None:
    """Train every combination that has no result yet, and print the accuracy table."""
    from ..config.experiment import read_experiment

    _plan_and_run(read_experiment(**given(flags)), dry_run, estimate, _HINT, _accuracy_tables)


@click.command("tune")
@config_option
@recipe_option
@click.option("--trials", metavar="N", help="For each method, the defaults first. [default: 10]")
@grid_options
def tune_command(dry_run: bool, estimate: bool, **flags: Any) -> None:
    """Give every method the same number of trials, and choose by noisy validation labels.

    Each trial runs on --seeds seeds of its own. Then `dat-bench run --tuned` with the same flags
    runs the choices.
    """
    from ..config.experiment import read_experiment

    def choices(plan: Plan, _: object) -> list[Table]:
        from ..commands.tune import write_choices

        return [each.table(peek=False) for each in write_choices(plan)]

    experiment = replace(read_experiment(**given(flags)), tuning=True)
    hint = "Afterwards, `dat-bench run --tuned` with the same flags runs the choices."
    _plan_and_run(experiment, dry_run, estimate, hint, choices)


@click.command("reproduce", epilog=f"NAME is one of: {', '.join(PROTOCOLS)}.")
@click.argument("name")
@grid_options
def reproduce_command(name: str, dry_run: bool, estimate: bool, **flags: Any) -> None:
    """Run a paper's protocol, and print our figures beside the published ones.

    Methods, data set, noise, seeds and validation split default to the paper's.
    """
    name = match_name("protocol", name, PROTOCOLS)
    prepare_workers(not (dry_run or flags["debug"] or flags["cluster"]))
    from ..commands.reproduce import experiment_for, published_table

    experiment = experiment_for(name, **given(flags))
    hint = "Run part of it with --methods, --noise and --seeds."
    _plan_and_run(
        experiment, dry_run, estimate, hint, lambda _, runs: [published_table(name, runs)]
    )


def _accuracy_tables(_: object, runs: pd.DataFrame) -> list[Table]:
    from ..report.comparisons import comparisons_of
    from ..report.measures import BALANCED, LAST, VALIDATION
    from ..report.scoreboard import Scoreboard

    # Only the user's own data is likely to be imbalanced.
    measures = [LAST, VALIDATION] + [BALANCED] * bool((runs["noise"] == "given").any())
    return [table for each in comparisons_of(runs) for table in Scoreboard(each).tables(measures)]


def _plan_and_run(
    experiment: Experiment, dry_run: bool, estimate: bool, hint: str, tabulate: Tabulate
) -> None:
    resources = experiment.resources
    prepare_workers(not (dry_run or resources.debug or resources.cluster))
    from ..commands.run import plan_experiment

    plan = plan_experiment(experiment, quiet=False)
    _describe_plan(plan, hint)
    if dry_run or estimate:
        _dry_run(plan, estimate)
    elif plan.jobs:
        _run(plan, tabulate, experiment.tuning)


def _describe_plan(plan: Plan, hint: str) -> None:
    from .listing import describe_recipe, describe_scoring

    specs = [job.spec for job in plan.jobs]
    for fingerprint in (each for each in plan.sources if plan.sources[each].is_users):
        click.echo(describe_scoring(plan.data[fingerprint].dataset))
    untuned = (
        (
            s.dataset,
            s.recipe_name,
            s.recipe.model_copy(update=s.tuning.recipe) if s.tuning else s.recipe,
        )
        for s in specs
    )
    for dataset, name, recipe in dict.fromkeys(untuned):
        click.echo(f"Data set {dataset}, recipe {name}: {describe_recipe(recipe)}.")
    click.echo(hint)
    done = len(plan.jobs) - len(plan.pending)
    counts = f"{len(plan.jobs)} runs: {done} already done, {len(plan.pending)} to run"
    if plan.pending:
        precisions = " and ".join(sorted({spec.precision for spec in specs}))
        devices = plan.worker_devices(plan.pending)
        where = f"{len(devices)} at a time on {', '.join(dict.fromkeys(devices))}"
        counts += f", {'on the cluster' if plan.resources.cluster else where} in {precisions}"
    click.echo(f"{counts}.")


def _dry_run(plan: Plan, estimate: bool) -> None:
    from ..execution.estimate import estimate_seconds
    from ..utils.naming import as_duration

    for job in plan.pending:
        click.echo(f"  {job.description}")
    if plan.pending and estimate:
        click.echo(f"Estimated time: {as_duration(estimate_seconds(plan))}.")
    elif plan.pending:
        click.echo("Nothing was run. Add --estimate to time a few steps and estimate the whole.")


def _run(plan: Plan, tabulate: Tabulate, tuning: bool) -> None:
    from ..execution.sweep import execute
    from ..report.terminal import print_tables
    from ..results.frames import runs_frame
    from ..utils.signals import Stopped

    try:
        runs = runs_frame(execute(plan, command=shlex.join(["dat-bench", *sys.argv[1:]])))
    except Stopped:
        kept = "Finished runs are kept, and long ones under way have checkpoints"
        click.echo(f"\n{kept}. The same command does the rest.", err=True)
        raise
    folder = plan.folder.path
    click.echo(
        f"Results are in {folder / ('trials.csv' if tuning else 'runs.csv')}. "
        f"For tables and plots: dat-bench report {shlex.quote(str(folder))}"
    )
    print_tables(tabulate(plan, runs))
    reasons = runs.loc[runs["status"] == "failed", "reason"]
    # That a trial's settings diverge is a finding, not a fault.
    if len(reasons := reasons[~(reasons.str.startswith("diverged") & tuning)]):
        raise click.ClickException(
            f"{len(reasons)} of {len(runs)} runs failed; the same command tries them again. "
            f"The first: {reasons.iloc[0]}"
        )
