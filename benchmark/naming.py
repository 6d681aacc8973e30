"""Names that the runner and the report must spell alike."""


def noise_name(kind: str, rate: float, separator: str = " ") -> str:
    """A label set or a matrix file has a rate of its own, which is no part of its name."""
    return kind if kind == "clean" or ":" in kind else f"{kind}{separator}{rate:.10g}"
