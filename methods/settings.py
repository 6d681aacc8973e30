"""Typed, validated settings, declared as class attributes of a method."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model


@dataclass(frozen=True)
class Setting:
    default: Any
    help: str
    bounds: dict[str, float | None]
    search: tuple[float, float] | None


def setting[T](
    default: T,
    help: str = "",
    *,
    ge: float | None = None,
    gt: float | None = None,
    le: float | None = None,
    lt: float | None = None,
    search: tuple[float, float] | None = None,
) -> T:
    """Declare a setting, with its legal bounds and the range worth searching."""
    return cast(T, Setting(default, help, {"ge": ge, "gt": gt, "le": le, "lt": lt}, search))


def declared_settings(owner: type) -> dict[str, Setting]:
    found: dict[str, Setting] = {}
    for base in reversed(owner.__mro__):
        for name, value in vars(base).items():
            if isinstance(value, Setting):
                found[name] = value
            elif name in found:  # A subclass changed the default with a plain assignment.
                found[name] = replace(found[name], default=value)
    return found


@cache
def settings_model(owner: type) -> type[BaseModel]:
    """A model that converts and checks the settings of `owner`."""
    hints = get_type_hints(owner)
    fields: dict[str, Any] = {
        name: (
            hints.get(name, type(declared.default)),
            Field(declared.default, **cast(Any, declared.bounds)),
        )
        for name, declared in declared_settings(owner).items()
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False, validate_default=True)
    return create_model(owner.__name__, __config__=config, **fields)
