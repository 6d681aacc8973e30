"""Methods by name."""

import re
from collections.abc import Callable

from .contract import Method

METHODS: dict[str, type[Method]] = {}


def check_name(kind: str, name: str, reserved: tuple[str, ...] = ()) -> None:
    """Names end up in file names, tables and commands."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or name in reserved:
        raise ValueError(f"{name!r} cannot name a {kind}: use a-z, digits and hyphens")


def register[M: type[Method]](name: str) -> Callable[[M], M]:
    """Class decorator that makes a method available as `name`."""
    check_name("method", name, reserved=("all", "auto", "recipe"))

    def add(method: M) -> M:
        taken = METHODS.get(name)
        # The same module may register again, as it does when reloaded.
        if taken is not None and taken.__module__ != method.__module__:
            raise ValueError(f"the method name {name!r} is taken by {taken.__module__}")
        method.name = name
        METHODS[name] = method
        return method

    return add
