"""The geometry of the page's charts, in the units of their SVG boxes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from matplotlib.ticker import MaxNLocator

from .curves import Curve
from .statistics import Floats

_MOST_POINTS = 60
_LETTER, _LINE = 6.2, 12


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float
    end: float
    ticks: list[float]
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(self.start + share * (self.end - self.start), 1)


def linear(values: Iterable[float], start: float, end: float, steps: int = 4) -> Axis:
    found = list(values)
    low, high = min(found), max(found)
    high = max(high, low + (abs(low) / 100 or 1))  # A flat line needs some room too.
    ticks = [
        round(float(e), 6) + 0
        for e in MaxNLocator(steps, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    ]
    return Axis(ticks[0], ticks[-1], start, end, ticks)


def logarithmic(values: Iterable[float], start: float, end: float) -> Axis:
    found = list(values)
    low, high = max(min(found), 1e-3) / 1.5, max(*found, 1e-3) * 1.8
    ticks = (round(m * 10.0**e, 4) for e in range(-3, 8) for m in (1, 2, 5))
    return Axis(low, high, start, end, [each for each in ticks if low <= each <= high], True)


def curve_axis(curves: dict[str, Curve], start: float, end: float) -> Axis:
    """The axis that a setting's panels share. A poor first epoch may fall off it."""
    known = (each.mean[~np.isnan(each.mean)] for each in curves.values())
    late = [each[len(each) // 10 :] for each in known]
    return linear([min(map(np.min, late)), max(map(np.max, late))], start, end, steps=3)


def _points(values: Floats, left: float, right: float, y: Axis) -> list[str]:
    values = values.repeat(2) if len(values) == 1 else values
    at = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
    last, at = at[-1], at[~np.isnan(values[at])]
    shares = (values[at].clip(y.low, y.high) - y.low) / (y.high - y.low)
    xs, ys = left + (right - left) * at / last, y.start + shares * (y.end - y.start)
    return [f"{a:.0f},{b:.1f}" for a, b in zip(xs.tolist(), ys.tolist(), strict=True)]


def line(curve: Curve, left: float, right: float, y: Axis) -> str:
    return " ".join(_points(curve.mean, left, right, y))


def band(curve: Curve, left: float, right: float, y: Axis) -> str:
    upper, lower = (_points(curve.mean + sign * curve.sd, left, right, y) for sign in (1, -1))
    return " ".join(upper + lower[::-1])


@dataclass(frozen=True)
class Placed:
    label: str
    x: float
    y: float
    # The left end of the label's middle line, and the end that is nearer to the point.
    left: float
    middle: float
    near: float


def labelled(xs: dict[str, float], ys: dict[str, float], x: Axis, y: Axis) -> list[Placed]:
    """Each label goes to the nearest spot where it covers no point and no other label."""
    points = {label: (x(max(xs[label], x.low)), y(value)) for label, value in ys.items()}
    taken = [(a - 5, b - 5, a + 5, b + 5) for a, b in points.values()]
    offsets = sorted(
        product(range(7, 260, 18), range(-180, 181, 6), (1, -1)),
        key=lambda o: math.hypot(o[0], 1.5 * o[1]),
    )
    placed = []
    for label, (a, b) in sorted(points.items(), key=lambda each: each[1][::-1]):
        width = _LETTER * len(label)
        spots = ((a + dx if side > 0 else a - dx - width, b + dy) for dx, dy, side in offsets)
        free = (
            (left, middle)
            for left, middle in spots
            if x.start < left < x.end - width
            and y.end - _LINE < middle < y.start - _LINE / 2
            and not any(
                left < x1
                and x0 < left + width
                and middle - _LINE / 2 < y1
                and y0 < middle + _LINE / 2
                for x0, y0, x1, y1 in taken
            )
        )
        left, middle = next(free, (a + 7, b))
        taken.append((left, middle - _LINE / 2, left + width, middle + _LINE / 2))
        placed.append(
            Placed(
                label,
                a,
                b,
                round(left, 1),
                round(middle, 1),
                round(left if left > a else left + width, 1),
            )
        )
    return placed
