"""`dat-bench status` and `verify`."""

from collections.abc import Iterable
from typing import Any

import click

from .options import given, machine_options, prepare_workers

_MOST_LISTED = 10


@click.command("status")
@click.argument("results", nargs=-1)
@click.option("--all", "everything", is_flag=True, help=f"List more than {_MOST_LISTED} of a kind.")
def status_command(results: tuple[str, ...], everything: bool) -> None:
    """Show the done, running, failed and missing runs in RESULTS (default: results)."""
    from ..results.status import status
    from ..utils.naming import as_duration

    def section(title: str, lines: Iterable[str]) -> None:
        if found := list(lines):
            shown = found if everything else found[:_MOST_LISTED]
            more = [f"and {len(found) - len(shown):,} more"] * (len(found) > len(shown))
            click.echo("\n  ".join([f"{title}:", *shown, *more]))

    now = status(*results)
    click.echo(
        f"{now.done:,} done, {len(now.running):,} running, {len(now.failed):,} failed, "
        f"{len(now.missing):,} missing."
    )
    if now.running or now.missing:
        left = (
            "not known yet"
            if now.seconds_left is None
            else f"about {as_duration(now.seconds_left)}"
        )
        click.echo(
            f"Time left: {left}{'' if now.running else ', one run at a time; none is running'}."
        )
    lines = {
        name: f"{name}: {each.share:.0%} {each.host and f'from {each.host}'}".strip()
        for name, each in now.running
    }
    section(
        "Stalled (stop their command, and repeat it with --timeout)",
        (
            f"{lines[n]}, with no step for {as_duration(e.idle)}"
            for n, e in now.running
            if e.stalled
        ),
    )
    section("Running", (lines[name] for name, each in now.running if not each.stalled))
    section("Failed", (f"{name}: {reason}" for name, reason in now.failed))
    section(
        "Missing", (name + " (has a checkpoint)" * resumable for name, resumable in now.missing)
    )
    if now.failed or (now.missing and not now.running):
        again = "To retry the failed runs and do the missing, repeat"
        section(again, now.commands or ["the command that started them"])


@click.command("verify")
@click.argument("results", nargs=-1)
@click.option(
    "--sample", type=click.IntRange(1), default=3, show_default=True, help="How many runs."
)
@click.option("--seed", type=int, default=0, show_default=True, help="Picks the sample.")
@machine_options
def verify_command(results: tuple[str, ...], **options: Any) -> None:
    """Run a sample of the runs in RESULTS again, and compare. Exits with 1 unless all match."""
    prepare_workers()
    from ..commands.verify import verify

    rows = verify(*results, **given(options)).to_dict("records")
    for row in rows:
        line = f"{row['run_id']}: {row['verdict']}"
        if row["verdict"] == "differs":
            line += (
                f": {row['stored']:.2f}% stored, {row['fresh']:.2f}% now, and up to "
                f"{row['largest_gap']:.2f} points apart in an epoch"
            )
            line += f". Changed: {row['changed'] or 'nothing that the record names'}"
        elif row["changed"]:
            line += f" ({row['changed']})"
        click.echo(line)
    same = sum(row["verdict"] == "identical" for row in rows)
    click.echo(f"{same} of {len(rows)} runs match exactly, in every score of every epoch.")
    raise SystemExit(same < len(rows))
