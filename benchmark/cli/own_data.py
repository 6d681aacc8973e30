"""`dat-bench audit`, `train` and `predict`."""

import sys
from typing import Any

import click

from . import options
from .options import given

_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
_noise = click.option("--noise", metavar="TYPE:RATE", help="Add noise, to try the command out.")


@click.command("audit")
@click.argument("data", required=False)
@click.option("--out", default="audit", show_default=True, metavar="DIR")
@click.option("--pred-probs", metavar="FILE", help="Your own model's out-of-sample probabilities.")
@click.option("--checked", metavar="FILE", help="Your verdicts on the audit's sample.csv.")
@click.option("--test", metavar="PATH", help="A test set to search for duplicates.")
@options.column_options
@options.recipe_option
@options.network_options
@_noise
@_seed
@options.jobs_option
@options.timeout_option
@options.machine_options
def audit_command(data: str | None, out: str, **flags: Any) -> None:
    """Find the wrong labels, duplicates and outliers of DATA, which is never changed.

    With --annotations, it also writes the crowd's consensus. DATA can then be left out.
    """
    from ..commands.audit import audit

    found = audit(data, out, **given(flags))
    click.echo(found.rate.describe())
    if count := len(found.suspects):
        flagged, review = found.suspects[["flagged", "review"]].sum()
        click.echo(f"Flagged: {flagged:,} of {count:,}. To look at: {review - flagged:,} more.")
    for line in found.remarks:
        click.echo(line)
    click.echo("\n  ".join(["Wrote:", *map(str, found.files)]))


@click.command("train")
@click.argument("data")
@click.option("--method", default="gce", show_default=True, metavar="NAME")
@click.option("--out", required=True, metavar="MODEL", help="The file to write.")
@options.test_option
@options.column_options
@options.split_options
@options.recipe_option
@options.network_options
@_noise
@_seed
@options.timeout_option
@options.debug_option
@options.machine_options
def train_command(data: str, out: str, **flags: Any) -> None:
    """Train one method on DATA, and save the epoch that is best on noisy validation labels."""
    from ..commands.train import train

    trained = train(data, out, **given(flags))
    click.echo(f"Saved epoch {trained.epoch} of {trained.epochs} as {trained.path}.")
    if trained.val_acc is not None:
        kind = "corrected labels, which flatter it" if flags["corrections"] else "noisy labels"
        click.echo(f"Agreement with held-out {kind}: {trained.val_acc:.2f}%.")
    if trained.test_acc is not None:
        click.echo(
            f"Test accuracy: {trained.test_acc:.2f}% (balanced: {trained.balanced_acc:.2f}%)."
        )


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option("--out", metavar="FILE.csv", help="[default: standard output]")
@options.label_option
@options.encoding_option
@options.machine_options
def predict_command(model: str, data: str, out: str | None, **flags: Any) -> None:
    """Write MODEL's labels and probabilities for DATA as CSV."""
    from ..commands.predict import predict, rows_of
    from ..utils.files import write_rows

    frame = predict(model, data, out=out, **given(flags))
    if out:
        click.echo(f"Wrote {len(frame):,} predictions to {out}.", err=True)
    else:
        write_rows(sys.stdout, frame.columns, rows_of(frame))
    if about := frame.attrs:
        unknown = f", of which {about['unknown']:,} name no class of the model" * bool(
            about["unknown"]
        )
        click.echo(
            f"Accuracy on its {about['labelled']:,} labels{unknown}: {about['accuracy']:.2f}%.",
            err=True,
        )
