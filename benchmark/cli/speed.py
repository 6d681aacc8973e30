"""`dat-bench speed`."""

from pathlib import Path
from typing import Any

import click

from .options import plugin_option

_LINE = "{:<15} {:<18} {:>7} {:>10} {:>10} {:>6} {:>8} {:>8}  {}"
_HEADER = ("backbone", "method", "threads", "images/s", "baseline", "ratio", "peak MB", "MFLOP")


@click.command("speed")
@click.option(
    "--backbones",
    metavar="A,B",
    help="A pretrained model is timed on its frozen features. "
    "[default: each with ce, and the default models for images and text]",
)
@click.option("--methods", metavar="A,B", help="[default: each, on small-cnn]")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 600),
    default=2.0,
    show_default=True,
    help="How long to time each one.",
)
@click.option("--devices", metavar="cpu|N", help="[default: the first GPU, else the CPU]")
@click.option("--precision", metavar="auto|fp32|bf16|int8", help="The baseline is always fp32.")
@click.option("--execution", metavar="auto|eager|graph", help="The baseline is always eager.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Also write a CSV file."
)
@plugin_option
def speed_command(out: Path | None, **options: Any) -> None:
    """Time training and features beside plain PyTorch, with a DataLoader and float32."""
    from ..commands.speed import speed_rows
    from ..utils.outputs import Output

    output = out and Output(out.expanduser(), b"backbone,method,device,threads,precision,").check()
    rows: list[dict[str, Any]] = []
    for row in speed_rows(**options):
        if row["method"] == "features":
            rate, ratio = row["images_per_second"], row["ratio"]
            click.echo(
                f"Features of {row['backbone']} on {row['device']} in {row['precision']}: "
                f"{rate:,.0f} samples/s, {ratio:.1f}x the baseline's {rate / ratio:,.0f}."
            )
            rows.append(row)
            continue
        if not rows:
            click.echo(f"On {row['device']} in {row['precision']}, {row['execution']}.")
            click.echo(_LINE.format(*_HEADER, "share of matrix rate"))
        rows.append(row)
        click.echo(
            _LINE.format(
                *(row[name] for name in _HEADER[:3]),
                f"{row['images_per_second']:,.0f}",
                f"{row['baseline_images_per_second']:,.0f}",
                f"{row['ratio']:.1f}x",
                f"{row['peak_mb']:,.0f}",
                f"{row['mflop_per_image']:,.1f}",
                f"{row['matrix_share']:.0%} of {row['matrix_gflops']:,.0f} GFLOP/s",
            )
        )
    if output:
        output.write_records(rows)
