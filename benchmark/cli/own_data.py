"""`dat-bench audit`, `apply`, `train`, `predict` and `export`."""

import sys
from typing import Any

import click

from ..utils.naming import counted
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


@click.command("apply")
@click.argument("data")
@click.argument("corrections")
@click.option("--out", required=True, metavar="PATH", help="The file or folder to write.")
@options.label_option
@options.true_label_option
@options.text_option
@options.encoding_option
@options.data_dir_option
def apply_command(data: str, corrections: str, out: str, **flags: Any) -> None:
    """Write a copy of DATA, in its own format, with the CORRECTIONS of an audit made."""
    from ..commands.apply import apply

    applied = apply(data, corrections, out, **given(flags))
    changed, dropped = counted(applied.relabelled, "label"), counted(applied.dropped, "sample")
    click.echo(f"Wrote {applied.path}, with {changed} changed and {dropped} dropped.")


@click.command("train")
@click.argument("data")
@click.option("--method", metavar="NAME", help="[default: auto, the best of a few]")
@click.option("--budget", type=float, metavar="TFLOP", help="For trying methods. [default: 30]")
@click.option("--out", required=True, metavar="MODEL", help="The file to write.")
@options.test_option
@options.column_options
@options.split_options
@options.recipe_option
@options.network_options
@_noise
@_seed
@options.jobs_option
@options.timeout_option
@options.debug_option
@options.machine_options
def train_command(data: str, out: str, **flags: Any) -> None:
    """Train on DATA, with the method and epoch that are best on noisy validation labels.

    If it is stopped, the same command goes on from there.
    """
    options.prepare_workers(not flags["debug"])
    from ..commands.train import train

    trained = train(data, out, **given(flags))
    if len(trained.tried) > 1:
        click.echo(f"Tried, with its agreement over {counted(trained.splits, 'validation split')}:")
        for name, score in trained.tried.items():
            click.echo(f"  {name:<28}{score:6.2f}%")
    if trained.beyond_the_budget:
        click.echo(f"Not tried within the --budget: {', '.join(trained.beyond_the_budget)}.")
    which = f"at epoch {trained.epoch} of {trained.epochs}"
    which = which if trained.splits == 1 else "averaged over those splits"
    click.echo(f"Saved {trained.method}, {which}, as {trained.path}.")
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


@click.command("export")
@click.argument("model")
@click.option("--out", required=True, metavar="FILE.onnx", help="The file to write.")
@options.plugin_option
def export_command(model: str, out: str, **flags: Any) -> None:
    """Write MODEL as an ONNX file, which runs with no dat-bench."""
    from ..commands.export import export

    exported = export(model, out, **given(flags))
    click.echo(
        "\n  ".join(["Inputs:", *(f"{name}: {kind}" for name, kind in exported.inputs.items())])
    )
    click.echo("\n  ".join(["Wrote:", *map(str, exported.files)]))
