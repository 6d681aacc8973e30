"""The share of wrong labels: as far as a model can tell it, or from checked samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from ..data.dataset import Integers

# The shares of each class's predictions, the surest first, that give the low end and the estimate.
_FOR_THE_LOW_END, _FOR_THE_ESTIMATE = 0.2, 0.6
# Below this agreement beyond chance (Cohen's kappa), the model may be erring even where it is sure.
_WEAK, _WEAK_FOR_A_BOUND = 0.5, 0.55


@dataclass(frozen=True)
class NoiseRate:
    estimate: float
    low: float
    high: float
    # The labels may have further errors, which follow from the inputs and so cannot be seen.
    is_lower_bound: bool = False
    # The model errs even where it is sure, so the estimate says little.
    is_model_weak: bool = False
    # From verdicts on a random sample, with a 95% interval.
    is_checked: bool = False

    def describe(self) -> str:
        ends = f"{self.low:.1%} to {self.high:.1%}"
        if self.is_checked:
            return f"Noise rate in the checked sample: {self.estimate:.1%} (95% interval: {ends})."
        sentences = [f"Estimated noise rate: {ends}."]
        if self.is_model_weak:
            sentences.append("The model is too weak to tell its own errors from the labels'.")
        if self.is_lower_bound:
            sentences.append(
                "This is only a lower bound: the labels follow the inputs closely, and errors that "
                "do so too, as a rule's or a model's do, cannot be seen."
            )
        return " ".join(sentences)


def surest(guesses: Integers, leads: NDArray[Any], share: float) -> Integers:
    """Of the samples that are predicted as each class, the share with the largest lead."""
    order = np.lexsort((-leads, guesses))
    sizes, classes = np.bincount(guesses), guesses[order]
    starts = sizes.cumsum() - sizes
    # Indexing inside a larger expression would take mypy over a minute with NumPy's overloads.
    start, size = starts[classes], sizes[classes]
    is_sure = np.arange(len(order)) - start < share * size
    return order[is_sure]


def _interval(disputed: NDArray[np.bool_]) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    hits, misses = int(disputed.sum()), int((~disputed).sum())
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0
    return float(low), float(betaincinv(hits + 1, misses, 0.975) if misses else 1)


def estimate_noise_rate(
    guesses: Integers, leads: NDArray[Any], labels: Integers, classes: int
) -> NoiseRate:
    """Where the model is surest, a dispute is the label's fault. Over all, some are the model's."""
    disputed = guesses != labels
    few, many = (disputed[surest(guesses, leads, e)] for e in (_FOR_THE_LOW_END, _FOR_THE_ESTIMATE))
    estimate = float(many.mean())
    low, high = min(_interval(few)[0], estimate), max(_interval(disputed)[1], estimate)
    alike = np.bincount(guesses, minlength=classes) @ np.bincount(labels, minlength=classes)
    by_chance = 1 - alike / len(labels) ** 2
    # Heavy noise lowers the agreement too, but its disputes are as common among the surest.
    is_noise = few.mean() > 0.75 * disputed.mean() and _interval(few)[1] < 0.85 * by_chance
    is_hidden = bool(few.mean() <= disputed.mean() / 4)
    weak = _WEAK_FOR_A_BOUND if is_hidden else _WEAK
    is_weak = bool(disputed.mean() > (1 - weak) * by_chance and not is_noise)
    return NoiseRate(estimate, 0 if is_weak else low, high, is_hidden, is_weak)


def checked_noise_rate(wrong: NDArray[np.bool_]) -> NoiseRate:
    """From the verdicts on a simple random sample."""
    return NoiseRate(float(wrong.mean()), *_interval(wrong), is_checked=True)
