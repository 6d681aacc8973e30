"""`dat-bench noise`."""

import re
from pathlib import Path

import click

from .options import data_dir_option, plugin_option

_MOST_CLASSES_SHOWN = 20


@click.command("noise")
@click.option("--dataset", "--datasets", default="digits", show_default=True, metavar="NAME")
@click.option("--noise", required=True, metavar="TYPE:RATE", help="One setting.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the labels as CSV: index, label, true_label.",
)
@data_dir_option
@plugin_option
def noise_command(
    dataset: str,
    noise: str,
    seed: int,
    out: Path | None,
    data_dir: str | None,
    plugins: tuple[str, ...],
) -> None:
    """Show the transition matrix that a noise setting realises, and export its labels."""
    import pandas as pd

    from ..commands.noise import noisy_labels
    from ..plugins import load_plugins
    from ..utils.outputs import Output

    load_plugins(plugins)
    labels = noisy_labels(dataset, noise, seed, data_dir)
    # Users' own lists of labels have this header too, so only these very rows look like ours.
    text = labels.to_csv(index=False, lineterminator="\n")
    output = out and Output(out.expanduser(), re.escape(text[:5000].encode())).check()
    classes = labels["true_label"].nunique()
    click.echo(f"{dataset}: {len(labels):,} training samples in {classes} classes.", err=True)
    wrong = labels["label"] != labels["true_label"]
    click.echo(
        f"{wrong.sum():,} of {len(labels):,} training labels are wrong ({wrong.mean():.2%})."
    )
    shares = 100 * pd.crosstab(labels["true_label"], labels["label"], normalize="index")
    if len(shares) <= _MOST_CLASSES_SHOWN:
        click.echo("Percent of each true class (row) given each label (column):")
        click.echo(
            shares.rename_axis(index=None, columns=None).to_string(float_format="{:5.1f}".format)
        )
    else:
        click.echo("Each true class's commonest labels:")
        for true, row in shares.iterrows():
            commonest = (
                f"{label} ({share:.1f}%)" for label, share in row.nlargest(4).items() if share
            )
            click.echo(f"{true:>4}: {', '.join(commonest)}")
    if output:
        output.write(text)
        click.echo(f"Wrote {out}.")
