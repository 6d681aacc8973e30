"""Options that several commands share. Their values are checked by the Python API."""

from collections.abc import Callable
from typing import Any

import click

plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="FILE.py",
    help="Import your own code. Repeatable.",
)
data_dir_option = click.option(
    "--data-dir", metavar="DIR", help="[default: $DAT_BENCH_DATA or ~/.cache/dat-bench]"
)

_GRID = [
    click.option(
        "--methods", multiple=True, metavar="A,B|all", help="[default: ce,gce,coteaching,dat]"
    ),
    click.option("--datasets", multiple=True, metavar="A,B", help="[default: digits]"),
    click.option(
        "--noise", multiple=True, metavar="TYPE:RATES", help="Repeatable. [default: sym:0.2,0.5]"
    ),
    click.option("--seeds", metavar="N", help="How many seeds. [default: 3]"),
    click.option("--first-seed", metavar="N", help="[default: 0]"),
    click.option("--backbone", metavar="NAME", help="In place of the recipe's."),
    click.option(
        "--epochs", metavar="N", help="In place of the recipe's; schedules scale with it."
    ),
    click.option("--subset", metavar="N", help="Use N training samples, seeded and stratified."),
    click.option(
        "--val-fraction", metavar="SHARE", help="Held out with noisy labels. [default: 0.1]"
    ),
    click.option("--trusted", metavar="N", help="Set N samples aside with their true labels."),
    click.option(
        "--set",
        multiple=True,
        metavar="OWNER.NAME=VALUES",
        help="Repeatable: dat.beta=15, dat.beta=5,15 (runs both), recipe.lr=0.01.",
    ),
    click.option(
        "--divergence", is_flag=True, help="Measure feature divergence and Theorem 1's terms."
    ),
    click.option("--features", is_flag=True, help="Store a 2-D map of the first seed's features."),
    click.option(
        "--precision", metavar="auto|fp32|bf16", help="[default: auto, bf16 where native]"
    ),
    click.option(
        "--execution", metavar="eager|graph", help="graph uses CUDA graphs. [default: eager]"
    ),
    click.option("--jobs", metavar="N", help="Most runs at once. [default: what the devices take]"),
    click.option("--devices", metavar="cpu|0,1", help="[default: every visible GPU, else the CPU]"),
    data_dir_option,
    plugin_option,
    click.option("--out", metavar="DIR", help="[default: results]"),
    click.option("--dry-run", is_flag=True, help="List the runs that are missing, and stop."),
    click.option("--estimate", is_flag=True, help="A dry run that also estimates the time."),
]


def grid_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_GRID):
        command = option(command)
    return command


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Only the flags that were typed, so that the others do not hide a file's or a paper's."""
    return {name: value for name, value in flags.items() if value not in (None, (), False)}
