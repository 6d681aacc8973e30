"""What stands for the source of code that has no file, as in a notebook."""

import inspect
from annotationlib import Format, get_annotations
from types import CodeType
from typing import Any

import numpy as np
from torch import Tensor

from ..utils.hashing import array_digest

_NO_PART_OF_THE_CODE = {"__doc__", "__dict__", "__weakref__", "__firstlineno__"}
_NO_PART_OF_THE_CODE |= {"paper_uses", "passes"}
# The function that gives the annotations holds the whole class, with its line number.
_NO_PART_OF_THE_CODE |= {"__annotate_func__", "__annotations_cache__"}


def values_used(code: Any) -> list[Any]:
    """The parts of a class or function, and whatever they name, as far as it is of their module."""
    found, seen = [code], set()
    for value in found:
        ours = inspect.isclass(value) or inspect.isfunction(value)
        if id(value) in seen or (ours and value.__module__ != code.__module__):
            continue
        seen.add(id(value))
        found += _parts(value) if ours else _contents(value)
    return found


def live_code(code: Any) -> list[str]:
    return [*map(_text, values_used(code))]


def _text(value: Any) -> str:
    if isinstance(value, CodeType):
        return repr((value.co_code, value.co_names))
    if isinstance(value, Tensor | np.ndarray):
        return array_digest(value.numpy(force=True) if isinstance(value, Tensor) else value)
    if _contents(value) or inspect.ismodule(value):
        return getattr(value, "__name__", type(value).__name__)
    return repr(value).partition(" at 0x")[0]


def _contents(value: Any) -> list[Any]:
    match value:
        case CodeType():
            return [*value.co_consts]
        case dict():
            return [*value, *value.values()]
        case list() | tuple():
            return [*value]
        case set() | frozenset():
            return sorted(value, key=repr)
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
    return []


def _parts(value: Any) -> list[Any]:
    if inspect.isclass(value):
        members = {k: v for k, v in vars(value).items() if k not in _NO_PART_OF_THE_CODE}
        return [value.__bases__, members, get_annotations(value, format=Format.STRING)]
    named = [value.__globals__[e] for e in _names(value.__code__) if e in value.__globals__]
    enclosed = [each.cell_contents for each in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, named, enclosed]


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]
