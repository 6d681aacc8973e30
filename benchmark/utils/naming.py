"""Names that several layers must spell alike."""

from datetime import timedelta

TRUE_LABELS = "true-labels"
UNCHANGED = ("clean", "given", TRUE_LABELS)


def noise_name(kind: str, rate: float, separator: str = " ") -> str:
    """A label set or a matrix file has a rate of its own, which is no part of its name."""
    return kind if kind in UNCHANGED or ":" in kind else f"{kind}{separator}{rate:.10g}"


def as_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
