"""The Jensen-Shannon divergence among any number of distributions."""

from torch import Tensor


def _entropy(p: Tensor) -> Tensor:
    return -(p * p.clamp(min=1e-7).log()).sum(1)


def jensen_shannon(*weighted: tuple[float, Tensor]) -> Tensor:
    """For each row: the entropy of the weighted mean, less the weighted mean of the entropies."""
    (weight, p), *others = weighted
    mean = sum((w * q for w, q in others), weight * p)
    return _entropy(mean) - sum(w * _entropy(q) for w, q in weighted)
