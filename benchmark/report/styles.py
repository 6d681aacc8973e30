"""Each method's one colour and marker, in every figure and on the page."""

from collections import Counter
from dataclasses import dataclass

from .measures import LAST
from .scoreboard import Scoreboard

# Okabe and Ito's colours for colour-blind readers, without their pale yellow.
_COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9")
_DASHES, _MARKERS = ("-", "--", "-.", ":"), "osD^vPX*"
GREY = "#c4c4c4"


@dataclass(frozen=True)
class Style:
    colour: str
    dashes: str
    marker: str
    # In a figure with more lines than colours, the others are drawn in grey.
    featured: bool


def styles_of(boards: list[Scoreboard]) -> dict[str, Style]:
    """The baseline, DAT and the strongest methods get the colours first."""
    standing: Counter[str] = Counter()
    for board in boards:
        means = board.cells(LAST)["mean"]
        beaten = means.groupby("condition", observed=True).rank().fillna(0)
        standing.update(
            {str(k): v for k, v in beaten.groupby("label", observed=True).sum().items()}
        )
    order = [board.baseline for board in boards[:1]]
    order += [label for board in boards for label in board.comparison.labels_named("dat")[:1]]
    order += [label for label, _ in standing.most_common()]
    count = len(_COLOURS)
    return {
        label: Style(
            _COLOURS[at % count], _DASHES[at // count % 4], _MARKERS[at % len(_MARKERS)], at < count
        )
        for at, label in enumerate(dict.fromkeys(order))
    }


def shown_in_colour(labels: list[str], styles: dict[str, Style]) -> list[str]:
    featured = [each for each in labels if styles[each].featured]
    return labels if len(labels) <= len(_COLOURS) or not featured else featured
