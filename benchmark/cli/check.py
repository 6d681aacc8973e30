"""`dat-bench check`."""

import click

from ..utils.errors import one_line
from .options import plugin_option


@click.command("check")
@click.argument("name")
@plugin_option
def check_command(name: str, plugins: tuple[str, ...]) -> None:
    """Run the conformance suite on the method NAME."""
    from ..commands.check import check

    passed = failed = 0
    for title, error in check(name, plugins):
        click.echo(f"FAILED  {title}: {one_line(error)}" if error else f"ok      {title}")
        passed, failed = passed + (not error), failed + bool(error)
    click.echo(f"{name}: {passed} passed, {failed} failed")
    raise SystemExit(bool(failed))
