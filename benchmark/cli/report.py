"""`dat-bench report`."""

from typing import Any

import click


@click.command("report")
@click.argument("results", nargs=-1)
@click.option("--out", default="reports", show_default=True, metavar="DIR")
@click.option(
    "--oracle", is_flag=True, help="Add the best test epoch, which peeks at the test set."
)
@click.option("--noisy-val", is_flag=True, help="Add the validation score to choose settings by.")
@click.option("--baseline", metavar="METHOD", help="Differences are from this one. [default: ce]")
def report_command(results: tuple[str, ...], **options: Any) -> None:
    """Turn RESULTS folders (default: results) into a page, tables and plots."""
    from ..report.terminal import print_tables
    from ..report.write import write_report

    report = write_report(*results, **options)
    print_tables(report.tables)
    click.echo("\nWrote:", err=True)
    for path in report.files:
        click.echo(f"  {path}", err=True)
