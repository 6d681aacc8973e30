"""`dat-bench run`."""

import shlex
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from dat_bench.runner.plan import Plan

_INTERRUPTED = 130


@click.command("run")
@click.option("--methods", multiple=True, metavar="A,B", help="[default: ce,gce,coteaching,dat]")
@click.option("--datasets", multiple=True, metavar="A,B", help="[default: digits]")
@click.option(
    "--noise", multiple=True, metavar="TYPE:RATES", help="Repeatable. [default: sym:0.2,0.5]"
)
@click.option("--seeds", metavar="N", help="How many seeds. [default: 3]")
@click.option("--first-seed", metavar="N", help="[default: 0]")
@click.option("--recipe", metavar="NAME", help="[default: the data set's own]")
@click.option("--backbone", metavar="NAME", help="In place of the recipe's.")
@click.option("--epochs", metavar="N", help="In place of the recipe's; schedules scale with it.")
@click.option("--subset", metavar="N", help="Use N training samples, seeded and stratified.")
@click.option("--val-fraction", metavar="SHARE", help="Held out with noisy labels. [default: 0.1]")
@click.option("--trusted", metavar="N", help="Set N samples aside with their true labels.")
@click.option(
    "--set",
    multiple=True,
    metavar="OWNER.NAME=VALUES",
    help="Repeatable: dat.beta=15, dat.beta=5,15 (runs both), recipe.lr=0.01.",
)
@click.option(
    "--divergence", is_flag=True, help="Measure feature divergence and Theorem 1's terms."
)
@click.option("--features", is_flag=True, help="Store a 2-D map of the first seed's features.")
@click.option("--precision", metavar="auto|fp32|bf16", help="[default: auto, bf16 where native]")
@click.option("--execution", metavar="eager|compile|graph", help="[default: eager]")
@click.option("--jobs", metavar="N", help="Most runs at once. [default: what the devices take]")
@click.option("--devices", metavar="cpu|0,1", help="[default: every visible GPU, else the CPU]")
@click.option("--data-dir", metavar="DIR", help="[default: $DAT_BENCH_DATA or ~/.cache/dat-bench]")
@click.option("--out", metavar="DIR", help="[default: results]")
@click.option("--config", metavar="FILE.toml", help="A whole experiment. Flags win over it.")
@click.option("--dry-run", is_flag=True, help="List the runs that are missing, and stop.")
@click.option("--estimate", is_flag=True, help="A dry run that also estimates the time.")
def run_command(config: str | None, dry_run: bool, estimate: bool, **flags: Any) -> None:
    """Train every combination that has no result yet, and print the accuracy table."""
    from dat_bench.runner.experiment import read_experiment

    given = {name: value for name, value in flags.items() if value not in (None, (), False)}
    experiment = read_experiment(config, **given)
    try:
        from dat_bench.runner.plan import make_plan

        plan = make_plan(experiment)
        _introduce(plan)
        if dry_run or estimate:
            _rehearse(plan, estimate)
        else:
            _perform(plan)
    except KeyboardInterrupt:
        click.echo("\nStopped. Finished runs are kept; the same command does the rest.", err=True)
        raise SystemExit(_INTERRUPTED) from None


def _introduce(plan: "Plan") -> None:
    from dat_bench.cli.listing import describe_recipe

    specs = [job.spec for job in plan.jobs]
    for dataset, name, recipe in dict.fromkeys((s.dataset, s.recipe_name, s.recipe) for s in specs):
        click.echo(f"Data set {dataset}, recipe {name}: {describe_recipe(recipe)}.")
    click.echo("Choose others with --datasets and --recipe; `dat-bench list` shows them.")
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


def _perform(plan: "Plan") -> None:
    from dat_bench.report.comparisons import comparisons_of
    from dat_bench.report.tables import LAST, VALIDATION, tables_of
    from dat_bench.report.terminal import print_tables
    from dat_bench.runner.execute import execute

    runs = execute(plan)
    folder = plan.folder.path
    click.echo(
        f"Results are in {folder / 'runs.csv'}. "
        f"For tables and plots: dat-bench report {shlex.quote(str(folder))}"
    )
    comparisons = comparisons_of(runs)
    print_tables([table for each in comparisons for table in tables_of(each, [LAST, VALIDATION])])
    if len(reasons := runs.loc[runs["status"] == "failed", "reason"]):
        raise click.ClickException(
            f"{len(reasons)} of {len(runs)} runs failed; the same command tries them again. "
            f"The first: {reasons.iloc[0]}"
        )
