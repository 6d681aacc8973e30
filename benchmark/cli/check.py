"""`dat-bench check`."""

import click

from dat_bench.cli.options import plugin_option
from dat_bench.errors import match_name


@click.command("check")
@click.argument("name")
@plugin_option
def check_command(name: str, plugins: tuple[str, ...]) -> None:
    """Run the conformance suite on the method NAME."""
    import torch

    from dat_bench.conformance.checks import CHECKS
    from dat_bench.methods import METHODS
    from dat_bench.plugins import load_plugins
    from dat_bench.runner.contests import check_installed

    load_plugins(plugins)
    name = match_name("method", name, METHODS)
    check_installed(METHODS[name])
    torch.set_num_threads(1)
    failed = 0
    for title, check in CHECKS.items():
        try:
            check(name)
            click.echo(f"ok      {title}")
        except Exception as error:  # A plugin's code may raise anything.
            failed += 1
            click.echo(f"FAILED  {title}: {type(error).__name__}: {error}")
    click.echo(f"{name}: {len(CHECKS) - failed} passed, {failed} failed")
    raise SystemExit(bool(failed))
