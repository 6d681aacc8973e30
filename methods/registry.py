"""Methods by name."""

import re
from collections.abc import Callable
from typing import TypeVar

from .contract import Method

M = TypeVar("M", bound=type[Method])

# Names end up in file names, tables and commands.
NAME_PATTERN = r"[a-z][a-z0-9]*(-[a-z0-9]+)*"
METHODS: dict[str, type[Method]] = {}


def register(name: str) -> Callable[[M], M]:
    """Class decorator that makes a method available as `name`."""
    if not re.fullmatch(NAME_PATTERN, name) or name in ("all", "recipe"):
        raise ValueError(f"{name!r} cannot name a method: use a-z, digits and hyphens")

    def add(method: M) -> M:
        taken = METHODS.get(name)
        # The same module may register again, as it does when reloaded.
        if taken is not None and taken.__module__ != method.__module__:
            raise ValueError(f"the method name {name!r} is taken by {taken.__module__}")
        method.name = name
        METHODS[name] = method
        return method

    return add
