"""Options that several commands share. Their values are checked by the Python API."""

from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., None]


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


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
config_option = click.option(
    "--config", metavar="FILE.toml", help="A whole experiment. Flags win over it."
)
recipe_option = click.option("--recipe", metavar="NAME", help="[default: the data set's own]")
test_option = click.option("--test", metavar="PATH", help="A clean test set for your own data.")
label_option = click.option("--label-column", metavar="NAME", help="[default: by its name]")
true_label_option = click.option(
    "--true-label-column", metavar="NAME", help="For scoring only. [default: by its name]"
)
text_option = click.option(
    "--text-column", multiple=True, metavar="A,B", help="[default: those that hold prose]"
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="Of text files, such as cp1252. [default: utf-8]"
)
machine_options = _together(
    click.option("--devices", metavar="cpu|0,1", help="[default: every visible GPU, else the CPU]"),
    data_dir_option,
    plugin_option,
)
column_options = _together(
    label_option,
    click.option("--annotations", metavar="FILE", help="Several annotators' votes on the samples."),
    true_label_option,
    click.option(
        "--ignore-columns", multiple=True, metavar="A,B", help="Keep these out of the features."
    ),
    click.option(
        "--keep-columns",
        multiple=True,
        metavar="A,B",
        help="Use these as features, whatever they look like.",
    ),
    text_option,
    click.option(
        "--group-column", metavar="NAME", help="Keep each patient's or user's samples together."
    ),
    encoding_option,
)
network_options = _together(
    click.option("--backbone", metavar="NAME|MODEL", help="In place of the recipe's."),
    click.option("--frozen", is_flag=True, help="Train a small network on pretrained features."),
    click.option("--image-size", metavar="N", help="[default: by the model and the data]"),
    click.option(
        "--epochs", metavar="N", help="In place of the recipe's; schedules scale with it."
    ),
    click.option(
        "--set",
        multiple=True,
        metavar="OWNER.NAME=VALUES",
        help="Repeatable: dat.beta=15, dat.beta=5,15 (runs both), recipe.lr=0.01.",
    ),
    click.option(
        "--precision", metavar="auto|fp32|bf16|int8", help="[default: auto, the fastest here]"
    ),
)
split_options = _together(
    click.option(
        "--corrections", metavar="FILE", help="Relabel what an audit's suspects.csv flags."
    ),
    click.option(
        "--val-fraction", metavar="SHARE", help="Held out with noisy labels. [default: 0.1]"
    ),
    click.option("--trusted", metavar="N", help="Set N samples aside with their true labels."),
)
jobs_option = click.option(
    "--jobs", metavar="N", help="Most runs at once. [default: what the devices take]"
)
timeout_option = click.option(
    "--timeout", metavar="SECONDS", help="Stop a run that takes longer. [default: no limit]"
)
debug_option = click.option(
    "--debug", is_flag=True, help="Train in this process, for breakpoint() and plain tracebacks."
)
grid_options = _together(
    click.option(
        "--methods",
        multiple=True,
        metavar="A,B",
        help="Methods, families, quick or all.  [default: ce,gce,coteaching,dat]",
    ),
    click.option(
        "--datasets", multiple=True, metavar="NAME|PATH", help="Comma-separated. [default: digits]"
    ),
    click.option(
        "--noise",
        multiple=True,
        metavar="TYPE:RATES",
        help="Repeatable. [default: sym:0.2,0.5; none for your own data, or every votes:HOW]",
    ),
    click.option("--seeds", metavar="N", help="How many seeds. [default: 3]"),
    click.option("--first-seed", metavar="N", help="[default: 0]"),
    network_options,
    test_option,
    column_options,
    click.option("--subset", metavar="N", help="Use N training samples, seeded and stratified."),
    split_options,
    click.option(
        "--divergence", is_flag=True, help="Measure feature divergence and Theorem 1's terms."
    ),
    click.option("--features", is_flag=True, help="Store a 2-D map of the first seed's features."),
    click.option(
        "--execution",
        metavar="auto|eager|graph",
        help="[default: auto, CUDA graphs for built-in methods]",
    ),
    jobs_option,
    timeout_option,
    debug_option,
    click.option(
        "--tensorboard", is_flag=True, help="Write curves to OUT/tensorboard as runs go on."
    ),
    machine_options,
    click.option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
    click.option("--shard", metavar="I/N", help="Run the I-th of N equal parts, counted from 1."),
    click.option("--checkpoint-every", metavar="SECONDS", help="Within a run. [default: 300]"),
    click.option("--out", metavar="DIR", help="[default: results]"),
    click.option("--dry-run", is_flag=True, help="List the runs that are missing, and stop."),
    click.option("--estimate", is_flag=True, help="A dry run that also estimates the time."),
)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Only the flags that were typed, so that the others do not hide a file's or a paper's."""
    return {name: value for name, value in flags.items() if value not in (None, (), False)}


def prepare_workers(wanted: bool = True) -> None:
    """Called before a command imports torch, so that its workers' import runs meanwhile."""
    if wanted:
        from ..execution.fork_server import worker_context

        worker_context()
