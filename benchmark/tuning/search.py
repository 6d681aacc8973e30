"""The points that trials try. The first is the defaults; asking for more only adds to the list."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from dat_bench.methods import Method
from dat_bench.methods.settings import declared_settings
from dat_bench.training.recipes import Recipe

TUNED_FIELDS = ("lr", "weight_decay")
# The recipe's values are searched from a tenth to ten times. Without decay, around this one.
_SPAN, _USUAL_DECAY = 10, 3e-4

Point = tuple[dict[str, Any], dict[str, float]]


def _within(low: float, high: float, share: float) -> float:
    """Evenly in the logarithm where the range spans a factor of ten."""
    if low > 0 and high >= _SPAN * low * (1 - 1e-9):
        value = math.exp(math.log(low) + share * math.log(high / low))
    else:
        value = low + share * (high - low)
    return min(max(float(f"{value:.3g}"), low), high)


def points(method: Method, recipe: Recipe, fixed: Collection[str], count: int) -> list[Point]:
    """Settings and recipe fields for each trial. Names in `fixed` stay as they are.

    The points are Sobol's, which fill the ranges evenly at any count. The recipe's fields take
    its first dimensions, so every method tries the same learning rates and decays.
    """
    from scipy.stats import qmc  # Slow to import.

    start = {name: getattr(recipe, name) for name in TUNED_FIELDS}
    centres = start | {"weight_decay": recipe.weight_decay or _USUAL_DECAY}
    fields = {n: (v / _SPAN, v * _SPAN) for n, v in centres.items() if f"recipe.{n}" not in fixed}
    declared = declared_settings(type(method))
    ranges = {n: each.search for n, each in declared.items() if each.search and n not in fixed}

    def found() -> Iterator[Point]:
        yield method.settings, start
        sobol = qmc.Sobol(len(TUNED_FIELDS) + len(ranges), scramble=False)
        for shares in sobol.random_base2(12)[1:].tolist():  # Its first point is a corner.
            settings = dict(method.settings)
            for (name, ends), share in zip(ranges.items(), shares[len(start) :], strict=True):
                value = _within(*ends, share)
                settings[name] = round(value) if isinstance(settings[name], int) else value
            drawn = dict(zip(start, shares, strict=False))
            with suppress(ValueError):  # Settings that do not go together.
                settings = type(method)(**settings).settings
                yield settings, start | {n: _within(*fields[n], drawn[n]) for n in fields}

    return list(islice(found(), count))
