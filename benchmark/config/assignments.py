"""`--set`: values as they were typed, read by the declared type of their setting."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter

from ..utils.errors import UsageError, plain_name
from .data_options import listed

# (method or "recipe", setting) -> what each flag or key gave it.
Assignments = dict[tuple[str, str], list[Any]]
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)


def read_assignments(given: Any) -> Assignments:
    """Read `["dat.beta=5,15"]`, `{"dat.beta": [5, 15]}` or `{"dat": {"beta": [5, 15]}}`."""
    pairs: list[tuple[str, Any]] = []
    if isinstance(given, Mapping):
        for owner, inner in given.items():
            nested = isinstance(inner, Mapping)
            pairs += [(f"{owner}.{k}", v) for k, v in inner.items()] if nested else [(owner, inner)]
    else:
        pairs += [str(text).partition("=")[::2] for text in listed(given)]
    found: Assignments = {}
    for key, value in pairs:
        owner, _, name = key.strip().partition(".")
        if not (owner and name) or (isinstance(value, str) and not _split(value)):
            raise UsageError(f"Bad setting {key!r}: write it as in --set dat.beta=15.")
        found.setdefault(_key_in(found, (owner, name)), []).append(value)
    return found


def merged_assignments(layers: Iterable[Assignments]) -> Assignments:
    """A later layer's values replace an earlier one's."""
    found: Assignments = {}
    for layer in layers:
        found |= {_key_in(found, key): values for key, values in layer.items()}
    return found


def _key_in(found: Assignments, key: tuple[str, str]) -> tuple[str, str]:
    """The key as `found` already spells it, so that two spellings are one setting."""
    alike = (each for each in found if [*map(plain_name, each)] == [*map(plain_name, key)])
    return next(alike, key)


def values_to_run(given: list[Any], annotation: Any) -> list[Any]:
    """Commas and lists give several values, unless the setting itself is a list."""
    found = []
    for each in given:
        items = _split(each) if isinstance(each, str) else listed(each)
        if _item_type(annotation) and not any(map(_is_a_whole_value, items)):
            found.append(_value(items, annotation))
        else:
            found += [_value(item, annotation) for item in items]
    return found


def _split(text: str) -> list[str]:
    """Split at the commas that are outside brackets and double quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "[({") - (token in "])}")
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [each.strip() for each in parts if each.strip()]


def _is_a_whole_value(item: Any) -> bool:
    """For a setting that is a list: whether this is a whole list, and not one of its items."""
    if isinstance(item, str):
        return item[:1] + item[-1:] in ("[]", "()") or item.lower() in ("none", "null")
    return item is None or isinstance(item, Iterable)


def _members(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Union, UnionType):
        yield from (inner for each in get_args(annotation) for inner in _members(each))
    elif get_origin(annotation) is Annotated:
        yield from _members(get_args(annotation)[0])
    else:
        yield annotation


def _item_type(annotation: Any) -> Any:
    """The type of a list's items, or None if the setting is no list."""
    for member in _members(annotation):
        if (get_origin(member) or member) in (list, tuple, Sequence):
            kinds = tuple(each for each in get_args(member) if each is not ...)
            return Union[kinds] if kinds else Any  # noqa: UP007 - its members are computed
    return None


def _value(item: Any, annotation: Any) -> Any:
    """What does not fit is left as it is, to be refused with the name of its setting."""
    inner = _item_type(annotation)
    if not isinstance(item, str):
        return [_value(each, inner) for each in item] if inner and isinstance(item, list) else item
    members = list(_members(annotation))
    choices = [e for member in members if get_origin(member) is Literal for e in get_args(member)]
    choices += [e.value for m in members if isinstance(m, type) and issubclass(m, Enum) for e in m]
    for choice in sorted(choices, key=lambda each: each != item):
        if str(choice).lower() == item.lower():
            return choice
    if item.lower() in ("none", "null") and {type(None), Any} & {*members}:
        return None
    if inner and item[:1] + item[-1:] in ("[]", "()"):
        return _value(_split(item[1:-1]), annotation)
    adapter = TypeAdapter(annotation)
    with suppress(ValueError):
        return adapter.validate_json(item, strict=True)
    with suppress(ValueError):
        return adapter.validate_python(item)
    return item
