"""The names that `--methods` takes: methods, their families, `quick` and `all`."""

from collections.abc import Iterable

from ..config.papers import FAMILIES, paper_of
from ..methods import METHODS
from ..utils.errors import UsageError, match_name


def groups() -> dict[str, list[str]]:
    by_family = {
        family.group: [name for name in METHODS if paper_of(name).family == family]
        for family in FAMILIES
    }
    return by_family | {"quick": [e.example for e in FAMILIES if e.example], "all": [*METHODS]}


def expand(typed: Iterable[str]) -> dict[str, bool]:
    """Each method that is meant, and whether it must run or may stay out for want of something.

    A family's example must run, so that asking for a family never quietly gives nothing.
    """
    known, examples = groups(), {each.group: each.example for each in FAMILIES}
    found: dict[str, bool] = {}
    for name in (match_name("method", each, [*METHODS, *known]) for each in typed):
        if name in METHODS:
            found[name] = True
        elif not known[name]:
            raise UsageError(f"The group {name!r} is for methods from plugins, and none is loaded.")
        else:
            found |= {e: found.get(e, False) or e == examples.get(name) for e in known[name]}
    return found
