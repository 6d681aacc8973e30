"""The size and look that all figures share: one column of a two-column paper."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

LineStyles = dict[str, dict[str, Any]]
# All lengths are in inches. Margins are set by hand, since laying out costs more than drawing.
WIDTH, LINE, LETTER = 3.25, 0.14, 0.052
_TALLEST_GRID, _ABOVE, _BELOW, _BETWEEN = 6.8, 0.19, 0.18, 0.14
_SMALL: dict[str, Any] = {"fontsize": 7.5, "linespacing": 1.2}
_STYLE = {
    **dict.fromkeys(["font.size", "axes.titlesize", "axes.labelsize", "legend.fontsize"], 8),
    # The first is like the Times of most papers, and is far quicker to embed than the second.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "text.hinting": "no_hinting",
    "path.simplify_threshold": 0.3,
    **{f"{axis}tick.major.{name}": 2 for axis in "xy" for name in ("size", "pad")},
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "grid.linewidth": 0.5,
    "lines.linewidth": 0.9,
    "lines.markersize": 2.8,
    # Publishers refuse Type 3 fonts, and a name with dollar signs is not a formula.
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


@contextmanager
def _paper_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The page and the tables show any script. matplotlib's font has boxes for some.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def shortened(text: str, inches: float) -> str:
    """Its end stays, which tells variants apart and counts failures."""
    most = int(inches / LETTER)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, int(WIDTH / LETTER) + 2)


def panels(
    count: int,
    x: str,
    y: str,
    legend: LineStyles,
    note: str,
    left: float = 0.45,
    height: float | None = None,
    columns: int = 2,
) -> tuple[Figure, list[Axes]]:
    """A grid of axes that share their vertical scale, above the legend and a note."""
    columns = min(count, columns + (count > 12 and height is None))
    rows = math.ceil(count / columns)
    height = height or max(0.45, min(2.2 / columns + 0.1, _TALLEST_GRID / rows - _ABOVE - _BELOW))
    names = [shortened(each, WIDTH - 0.5) for each in legend]
    across = max(1, min(len(names), int(WIDTH / (0.5 + LETTER * max(map(len, names), default=0)))))
    notes = _wrapped(note)
    keys = LINE * len(notes) + 0.04, LINE * math.ceil(len(names) / across) + 0.06
    foot, step = sum(keys) + LINE * bool(x), height + _ABOVE + _BELOW
    total, width = foot + rows * step, (WIDTH - left - 0.12 - _BETWEEN * (columns - 1)) / columns
    figure = Figure(figsize=(WIDTH, total))
    axes: list[Axes] = []
    for at in range(count):
        corner = (
            left + at % columns * (width + _BETWEEN),
            total - (at // columns + 1) * step + _BELOW,
        )
        box = corner[0] / WIDTH, corner[1] / total, width / WIDTH, height / total
        axes.append(figure.add_axes(box, sharey=axes[0] if at else None))
        axes[-1].tick_params(labelleft=not at % columns)
    inches = figure.dpi_scale_trans
    figure.text(
        (left + WIDTH) / 2,
        sum(keys) + 0.04,
        shortened(x, WIDTH - left),
        ha="center",
        transform=inches,
    )
    figure.text(0.02, (foot + total) / 2, y, rotation=90, va="center", transform=inches)
    figure.text(0.02, 0.04, "\n".join(notes), va="bottom", color="0.3", transform=inches, **_SMALL)
    if names:
        handles = [Line2D([], [], **style) for style in legend.values()]
        spacing = {"labelspacing": 0.25, "columnspacing": 1, "borderaxespad": 0, "handlelength": 3}
        figure.legend(
            handles,
            names,
            loc="lower center",
            bbox_to_anchor=(0.5, keys[0] / total),
            ncols=across,
            frameon=False,
            **spacing,
        )
    return figure, axes


def render(name: str, title: str, draw: Callable[[], Figure]) -> dict[str, bytes]:
    """By file name: a PDF for a paper, which has a caption, and a PNG with a title."""
    with _paper_style():
        figure = draw()
        figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        lines, height = _wrapped(title), figure.get_figheight()
        figure.text(0.01, 1 + 0.03 / height, "\n".join(lines), va="bottom", **_SMALL)
        taller = Bbox.from_bounds(0, 0, WIDTH, height + LINE * len(lines) + 0.06)
        quick = {"compress_level": 3}
        figure.savefig(
            png := io.BytesIO(), format="png", dpi=220, bbox_inches=taller, pil_kwargs=quick
        )
    return {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()}
