"""The look that all figures share, and their files."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

LineStyles = dict[str, dict[str, Any]]
_PANEL_WIDTH, _PANEL_HEIGHT = 3.0, 2.3
_LEGEND_LINE = 0.19


@contextmanager
def paper_style() -> Iterator[None]:
    # Publishers refuse Type 3 fonts, and a name with dollar signs is not a formula.
    ours = {"pdf.fonttype": 42, "text.parse_math": False, "grid.color": "0.92"}
    with (
        matplotlib.rc_context(sns.axes_style("whitegrid") | sns.plotting_context("paper") | ours),
        warnings.catch_warnings(),
    ):
        # The page and the tables show any script. matplotlib's font has boxes for some.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, columns: int, quantity: str = "") -> tuple[Figure, list[Axes]]:
    """A grid of axes. Given a `quantity`, they share one vertical scale of it."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    size = (max(5.2, _PANEL_WIDTH * columns), _PANEL_HEIGHT * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(rows, columns, sharey=bool(quantity), squeeze=False).flat)
    for spare in axes[count:]:
        spare.remove()
    for ax in axes[:count:columns]:
        ax.set_ylabel(quantity)
    sns.despine(figure)
    return figure, axes[:count]


def wrapped(text: str, figure: Figure) -> str:
    # matplotlib's own wrapping reads dollar signs as a formula, whatever it is told.
    return textwrap.fill(text, int(14 * figure.get_figwidth()))


def add_legend(figure: Figure, entries: LineStyles, note: str) -> None:
    """Add it below the panels, and grow the figure to make room."""
    widest = 0.7 + 0.07 * max(map(len, entries))
    columns = max(1, min(len(entries), int(figure.get_figwidth() / widest)))
    note = wrapped(note, figure)
    lines = math.ceil(len(entries) / columns) + 1 + note.count("\n")
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE * lines)
    figure.legend(
        [Line2D([], [], **style) for style in entries.values()],
        list(entries),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=3,
        title=note,
        title_fontsize="small",
    )


@paper_style()
def render(figure: Figure, title: str, name: str) -> dict[str, bytes]:
    """The figure as PNG and PDF, by file name."""
    figure.suptitle(wrapped(title, figure), fontsize="medium")
    # Laying out is most of the cost, so it is done once for both files.
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()}
