"""The points that trials try. The first is the defaults; asking for more only adds to the list."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..config.recipe import Recipe
from ..methods import Method

TUNED_FIELDS = ("lr", "weight_decay", "optimizer")
# The recipe's values are searched from a tenth to ten times. Without decay, around this one.
_SPAN, _USUAL_DECAY = 10, 3e-4
# Learning rates that train about equally fast.
_LIKE_RATES = {"adam": 1e-3, "sgd": 1e-2, "muon": 1e-3}

Point = tuple[dict[str, Any], dict[str, Any]]


def _within(low: float, high: float, share: float) -> float:
    """Evenly in the logarithm where the range spans a factor of ten."""
    if low > 0 and high >= _SPAN * low * (1 - 1e-9):
        value = math.exp(math.log(low) + share * math.log(high / low))
    else:
        value = low + share * (high - low)
    return min(max(float(f"{value:.3g}"), low), high)


def _around(centre: float, share: float) -> float:
    return _within(centre / _SPAN, centre * _SPAN, share)


@dataclass(frozen=True)
class SearchSpace:
    method: Method
    recipe: Recipe
    # What the user set, as `q` or `recipe.lr`.
    given: Collection[str]
    # The optimiser that the recipe's learning rate was chosen for.
    usual_optimizer: str

    @property
    def pinned_settings(self) -> dict[str, Any]:
        return {n: self.method.settings[n] for n in self.method.search_ranges() if n in self.given}

    @property
    def pinned_fields(self) -> dict[str, Any]:
        return {n: getattr(self.recipe, n) for n in TUNED_FIELDS if f"recipe.{n}" in self.given}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {n: ends for n, ends in self.method.search_ranges().items() if n not in self.given}

    @property
    def fields(self) -> list[str]:
        free = [each for each in TUNED_FIELDS if each not in self.pinned_fields]
        # A given learning rate suits one optimiser only, and so does Muon's far larger decay.
        stays = "lr" not in free or self.recipe.optimizer == "muon"
        return [each for each in free if each != "optimizer" or not stays]

    @property
    def names(self) -> tuple[str, ...]:
        return (*(f"recipe.{each}" for each in self.fields), *self.ranges)

    def points(self, count: int) -> list[Point]:
        """Settings and recipe fields for each trial.

        The points are Sobol's, which fill the ranges evenly at any count. The recipe's fields take
        its first dimensions, so every method tries the same optimisers, rates and decays.
        """
        return list(islice(self._points(), count))

    def _points(self) -> Iterator[Point]:
        from scipy.stats import qmc  # Slow to import.

        start, ranges = self.recipe.model_dump(include={*TUNED_FIELDS}), self.ranges
        yield (defaults := (self.method.settings, start))
        sobol = qmc.Sobol(len(start) + len(ranges), scramble=False)
        # Its first point is a corner.
        for rate, decay, optimizer, *shares in sobol.random_base2(12)[1:].tolist():
            settings = dict(self.method.settings)
            for (name, ends), share in zip(ranges.items(), shares, strict=True):
                value = _within(*ends, share)
                settings[name] = round(value) if isinstance(settings[name], int) else value
            with suppress(ValueError):  # Settings that do not go together.
                settings = type(self.method)(**settings).settings
                point = settings, start | self._fields_at(rate, decay, optimizer)
                # The middle of every range may be the defaults again.
                if point != defaults:
                    yield point

    def _fields_at(self, rate: float, decay: float, optimizer_share: float) -> dict[str, Any]:
        recipe, optimizer = self.recipe, self.recipe.optimizer
        if "optimizer" in self.fields and optimizer_share >= 0.5:
            optimizer = "adam" if optimizer == "sgd" else "sgd"
        centre = recipe.lr * _LIKE_RATES[optimizer] / _LIKE_RATES[self.usual_optimizer]
        drawn = {
            "lr": _around(centre, rate),
            "weight_decay": _around(recipe.weight_decay or _USUAL_DECAY, decay),
            "optimizer": optimizer,
        }
        return {name: drawn[name] for name in self.fields}
