"""Each method's one colour, dash and marker, in every figure."""

from dataclasses import dataclass

# Okabe and Ito's colours for colour-blind readers, without their pale yellow.
COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9")
# The lengths of a dash and a gap in turn, so that lines differ in grey too.
DASHES = ((1, 0), (5, 2), (1, 1.5), (6, 2, 1, 2), (3, 3), (9, 2), (4, 1.5, 1, 1.5, 1, 1.5))
_MARKERS = "osD^vPX"
GREY = "#c4c4c4"


@dataclass(frozen=True)
class Style:
    colour: str
    dashes: tuple[float, ...]
    marker: str


def style_at(slot: int) -> Style:
    """Beyond the colours, the same ones return with other dashes."""
    count = len(COLOURS)
    return Style(
        COLOURS[slot % count], DASHES[(slot + slot // count) % count], _MARKERS[slot % count]
    )


def styles_of(priority: list[str], labels: list[str]) -> dict[str, Style]:
    """For the first seven of `priority` that are among the `labels`, in the order of these.

    Each has the style of its place in `priority`, unless one before it has taken that.
    """
    slots: dict[str, int] = {}
    for at, label in enumerate(priority):
        free = (
            e % len(COLOURS)
            for e in range(at, at + len(COLOURS))
            if e % len(COLOURS) not in slots.values()
        )
        if label in labels and (slot := next(free, None)) is not None:
            slots[label] = slot
    return {each: style_at(slots[each]) for each in labels if each in slots}
