"""`dat-bench run` and `dat-bench reproduce`."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from dat_bench.cli.options import given, grid_options
from dat_bench.errors import match_name
from dat_bench.published.protocols import PROTOCOLS

if TYPE_CHECKING:
    import pandas as pd

    from dat_bench.report.tables import Table
    from dat_bench.runner.experiment import Experiment
    from dat_bench.runner.plan import Plan

Tabulate = Callable[["pd.DataFrame"], "list[Table]"]
_INTERRUPTED = 130


@click.command("run")
@click.option("--config", metavar="FILE.toml", help="A whole experiment. Flags win over it.")
@click.option("--recipe", metavar="NAME", help="[default: the data set's own]")
@grid_options
def run_command(dry_run: bool, estimate: bool, **flags: Any) -> None:
    """Train every combination that has no result yet, and print the accuracy table."""
    from dat_bench.runner.experiment import read_experiment

    hint = "Choose others with --datasets and --recipe; `dat-bench list` shows them."
    _carry_out(read_experiment(**given(flags)), dry_run, estimate, hint, _accuracy_tables)


@click.command("reproduce", epilog=f"NAME is one of: {', '.join(PROTOCOLS)}.")
@click.argument("name")
@grid_options
def reproduce_command(name: str, dry_run: bool, estimate: bool, **flags: Any) -> None:
    """Run a paper's protocol, and print our figures beside the published ones.

    Methods, data set, noise, seeds and validation split default to the paper's.
    """
    name = match_name("protocol", name, PROTOCOLS)
    from dat_bench.published.reproduce import experiment_for, published_table

    experiment = experiment_for(name, **given(flags))
    hint = "Run part of it with --methods, --noise and --seeds."
    _carry_out(experiment, dry_run, estimate, hint, lambda runs: [published_table(name, runs)])


def _accuracy_tables(runs: "pd.DataFrame") -> "list[Table]":
    from dat_bench.report.comparisons import comparisons_of
    from dat_bench.report.tables import LAST, VALIDATION, tables_of

    return [table for each in comparisons_of(runs) for table in tables_of(each, [LAST, VALIDATION])]


def _carry_out(
    experiment: "Experiment", dry_run: bool, estimate: bool, hint: str, tabulate: Tabulate
) -> None:
    try:
        from dat_bench.runner.plan import make_plan

        plan = make_plan(experiment)
        _introduce(plan, hint)
        if dry_run or estimate:
            _rehearse(plan, estimate)
        else:
            _perform(plan, tabulate)
    except KeyboardInterrupt:
        click.echo("\nStopped. Finished runs are kept; the same command does the rest.", err=True)
        raise SystemExit(_INTERRUPTED) from None


def _introduce(plan: "Plan", hint: str) -> None:
    from dat_bench.cli.listing import describe_recipe

    specs = [job.spec for job in plan.jobs]
    for dataset, name, recipe in dict.fromkeys((s.dataset, s.recipe_name, s.recipe) for s in specs):
        click.echo(f"Data set {dataset}, recipe {name}: {describe_recipe(recipe)}.")
    click.echo(hint)
    done = len(plan.jobs) - len(plan.pending)
    counts = f"{len(plan.jobs)} runs: {done} already done, {len(plan.pending)} to run"
    if plan.pending:
        precisions = " and ".join(sorted({spec.precision for spec in specs}))
        devices = ", ".join(dict.fromkeys(plan.slots))
        counts += f", {len(plan.slots)} at a time on {devices} in {precisions}"
    click.echo(f"{counts}.")


def _rehearse(plan: "Plan", estimate: bool) -> None:
    from dat_bench.runner.estimate import estimate_seconds
    from dat_bench.runner.progress import as_duration, describe

    for job in plan.pending:
        click.echo(f"  {describe(job)}")
    if plan.pending and estimate:
        click.echo(f"Estimated time: {as_duration(estimate_seconds(plan))}.")
    elif plan.pending:
        click.echo("Nothing was run. Add --estimate to time a few steps and estimate the whole.")


def _perform(plan: "Plan", tabulate: Tabulate) -> None:
    from dat_bench.report.terminal import print_tables
    from dat_bench.runner.execute import execute

    runs = execute(plan)
    folder = plan.folder.path
    click.echo(
        f"Results are in {folder / 'runs.csv'}. "
        f"For tables and plots: dat-bench report {shlex.quote(str(folder))}"
    )
    print_tables(tabulate(runs))
    if len(reasons := runs.loc[runs["status"] == "failed", "reason"]):
        raise click.ClickException(
            f"{len(reasons)} of {len(runs)} runs failed; the same command tries them again. "
            f"The first: {reasons.iloc[0]}"
        )
