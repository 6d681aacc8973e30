"""`dat-bench report`."""

from typing import Any

import click

from .options import given

_COLUMNS, _MOST_SHOWN = 80, 4


@click.command("report")
@click.argument("results", nargs=-1)
@click.option("--out", metavar="DIR", help="[default: reports]")
@click.option(
    "--methods", multiple=True, metavar="A,B", help="The rows. [default: all, best first]"
)
@click.option("--datasets", multiple=True, metavar="A,B", help="[default: all]")
@click.option("--noise", multiple=True, metavar="TYPE:RATES", help="The columns. [default: all]")
@click.option("--rule", metavar="last|validation|oracle", help="[default: last and validation]")
@click.option("--rename", multiple=True, metavar="METHOD=NAME", help="Repeatable.")
@click.option("--highlight", multiple=True, metavar="A,B", help="Bring these methods out.")
@click.option("--by-family", is_flag=True, help="Group the rows by family.")
@click.option("--baseline", metavar="METHOD", help="Differences are from this one. [default: ce]")
@click.option(
    "--oracle", is_flag=True, help="Add the best test epoch, which peeks at the test set."
)
@click.option("--noisy-val", is_flag=True, help="Add the validation score to choose settings by.")
@click.option("--config", metavar="FILE.toml", help="The same options. Flags win over it.")
def report_command(results: tuple[str, ...], **options: Any) -> None:
    """Turn RESULTS folders (default: results) into a page, tables and plots."""
    from ..report.terminal import print_tables
    from ..report.write import write_report

    report = write_report(*results, **given(options))
    print_tables([each.compact() for each in report.main[:_MOST_SHOWN]], _COLUMNS)
    folder, figures = report.files[0].parent, sum(each.suffix == ".pdf" for each in report.files)
    click.echo(
        f"\nWrote to {folder}:\n"
        "  index.html      everything, to explore\n"
        f"  tables.md       all {len(report.tables)} tables; also as tables.tex and tables.csv\n"
        "  tables/         each table alone, for \\input; references.bib cites them\n"
        f"  *.pdf, *.png    {figures} figures",
        err=True,
    )
