"""Tables on a terminal, or as plain text in a pipe."""

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from .scoreboard import BOLD, UNDERLINED
from .table import Table

_PIPE_WIDTH = 10_000


def print_tables(tables: list[Table], width: int | None = None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(width or _PIPE_WIDTH, console.width if console.is_terminal else _PIPE_WIDTH)
    for table, following in zip(tables, [*tables[1:], None], strict=True):
        if table is next(each for each in tables if each.title == table.title):
            console.print(f"\n{table.title}", style="bold")
        console.print(f"\n{table.heading}")
        for columns in table.pages(console.width):
            heads = (
                Column(
                    "\n".join([*table.groups[at : at + 1], table.header[at]]),
                    justify="left" if at < table.stubs else "right",
                )
                for at in columns
            )
            page = RichTable(*heads, box=box.SIMPLE_HEAD, show_edge=False)
            for column in page.columns:
                column.overflow = "fold"
            for number, row in enumerate(table.rows):
                if number in table.families:
                    page.add_row(Text(table.families[number], "italic"))
                marks = {"bold": table.bold, "underline": table.underlined}
                styles = (
                    " ".join(k for k, v in marks.items() if (number, at) in v) for at in columns
                )
                page.add_row(*map(Text, (row[at] for at in columns), styles, strict=False))
            console.print(page)
        # Tables that share their notes get them once.
        if following is None or (following.title, following.notes) != (table.title, table.notes):
            # A pipe shows no marks.
            notes = (e for e in table.notes if console.is_terminal or e not in (BOLD, UNDERLINED))
            console.print("\n".join(notes), style="dim")
