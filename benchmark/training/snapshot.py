"""Whatever a method holds, as plain values and tensors, and back again. No code is stored.

A snapshot is loaded into the objects that `setup` has built anew, so it names no class to load.
"""

import copy
import re
import types
from collections import OrderedDict, deque
from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..utils.hashing import digest

_CONTAINERS = {each.__name__: each for each in (list, set, deque, dict, OrderedDict)}
_CODE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, Enum)
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")


class Unresumable(Exception):
    """A snapshot does not fit the objects that it is loaded into."""


def capture(root: object, fixed: tuple[type, ...] = ()) -> Any:
    """Objects of the `fixed` types belong to the engine, and are left as `setup` finds them."""
    return _Packer(fixed).pack(root)


def restore(snapshot: Any, root: object, device: torch.device) -> None:
    """Restore in place wherever possible, so that closures and views keep their tensors."""
    _Unpacker(device).unpack(snapshot, root, "")


def _name(value: object) -> str:
    """A name for an object with no state, by which to tell that `setup` made the same thing."""
    if isinstance(value, _CODE) or not hasattr(value, "__dict__"):
        return re.sub(r" at 0x\w+| from '.*'", "", repr(value))
    return type(value).__name__


def _build(module: nn.Module) -> str:
    return digest([type(each).__name__ + each.extra_repr() for each in module.modules()])


def _state(value: Any) -> Any:
    if isinstance(value, nn.Module):
        own = vars(value).keys() - vars(nn.Module()).keys() | {"training", *_MODULE_PARTS}
        return {name: each for name, each in vars(value).items() if name in own}
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    return value.get_state() if isinstance(value, torch.Generator) else value.__getstate__()


def _set_state(value: Any, state: Any) -> None:
    if isinstance(value, np.random.Generator):
        value.bit_generator.state = state
    elif isinstance(value, torch.Generator):
        value.set_state(state)
    elif hasattr(value, "__setstate__"):
        value.__setstate__(state)
    else:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        for name, each in ((attributes or {}) | slots).items():
            object.__setattr__(value, name, each)


class _Packer:
    def __init__(self, fixed: tuple[type, ...]) -> None:
        self._fixed = fixed + _CODE
        # Holding each object keeps its id from being used again.
        self._seen: dict[int, tuple[int, object]] = {}

    def pack(self, value: Any) -> Any:
        kind = type(value).__name__
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.generic):
            return "scalar", value.dtype.str, value.item()
        if isinstance(value, range):
            return "range", value.start, value.stop, value.step
        if isinstance(value, tuple):
            return "tuple", kind, [self.pack(each) for each in value]
        if isinstance(value, types.MethodType):
            return "bound", self.pack(value.__self__), value.__name__
        if isinstance(value, Iterator):
            return "lost", kind
        if isinstance(value, self._fixed):
            return "fixed", _name(value)
        if id(value) in self._seen:
            return "same", self._seen[id(value)][0]
        number = len(self._seen)
        self._seen[id(value)] = number, value
        return "new", number, kind, self._contents(value)

    def _contents(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, Tensor):
            saved = value.detach().to("cpu", copy=True)
            return "tensor", saved, value.is_cpu, value.requires_grad and value.is_leaf
        if isinstance(value, np.ndarray):
            numeric = value.dtype.kind in "buif"
            return ("array", torch.from_numpy(value.copy())) if numeric else ("lost",)
        if isinstance(value, dict):
            return "pairs", [(self.pack(key), self.pack(each)) for key, each in value.items()]
        if isinstance(value, list | set | deque):
            return "items", [self.pack(each) for each in value], getattr(value, "maxlen", None)
        build = _build(value) if isinstance(value, nn.Module) else _name(value)
        return "object", self.pack(_state(value)), build


class _Unpacker:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._made: dict[int, Any] = {}
        self._taken: set[int] = set()
        self._modules: dict[str, nn.Module] = {}

    def unpack(self, node: Any, live: Any, where: str) -> Any:
        match node:
            case ("scalar", dtype, item):
                return np.dtype(dtype).type(item)
            case ("range", *ends):
                return range(*ends)
            case ("tuple", "tuple" | "Size", items):
                return tuple(self._items(items, live, where))
            case ("tuple", kind, items) if kind == type(live).__name__:
                return getattr(live, "_make", type(live))(self._items(items, live, where))
            case ("bound", owner, name):
                return getattr(self.unpack(owner, getattr(live, "__self__", None), where), name)
            case ("fixed", name) if name == _name(live):
                return live
            case ("same", number):
                return self._made[number]
            case ("new", number, kind, contents):
                # Two names for one object in `setup` may since have parted.
                usable = type(live).__name__ == kind and id(live) not in self._taken
                return self._fill(number, kind, contents, live if usable else None, where)
            case tuple():
                raise self._misfit(where)
        return node

    def _fill(self, number: int, kind: str, contents: Any, live: Any, where: str) -> Any:
        def keep(made: Any) -> Any:
            self._made[number] = made
            self._taken.add(id(made))
            return made

        match contents:
            case ("tensor", saved, on_cpu, learns):
                if live is None or (live.shape, live.dtype) != (saved.shape, saved.dtype):
                    live = saved.to("cpu" if on_cpu else self._device, copy=True)
                    live = nn.Parameter(live, learns) if kind == "Parameter" else live
                elif not torch.equal(live.cpu(), saved):
                    live.detach().copy_(saved)
                return keep(live.requires_grad_(learns) if live.is_leaf else live)
            case ("array", saved):
                array = saved.numpy().copy()
                if live is None or (live.shape, live.dtype) != (array.shape, array.dtype):
                    return keep(array)
                live[...] = array
                return keep(live)
            case ("pairs", pairs) if live is not None or kind in _CONTAINERS:
                made = keep(_CONTAINERS[kind]() if live is None else live)
                filled = {}
                for packed_key, each in pairs:
                    key = self.unpack(packed_key, None, where)
                    inner = f"{where}.{key}" if isinstance(key, str) else where
                    filled[key] = self.unpack(each, made.get(key), inner)
                made.clear()
                made.update(filled)
                return made
            case ("items", items, longest) if live is not None or kind in _CONTAINERS:
                if live is None:
                    live = deque(maxlen=longest) if kind == "deque" else _CONTAINERS[kind]()
                found = self._items(items, keep(live), where)
                live.clear()
                (live.update if isinstance(live, set) else live.extend)(found)
                return live
            case ("object", state, build):
                if live is None and build in self._modules:  # A network made after `setup`.
                    live = copy.deepcopy(self._modules[build])
                if live is not None:
                    is_module = isinstance(live, nn.Module)
                    if build == (_build(live) if is_module else _name(live)) or is_module:
                        found = self.unpack(state, copy.copy(_state(keep(live))), where)
                        if found is not None:
                            _set_state(live, found)
                        if is_module:
                            self._modules[build] = live
                        return live
        raise self._misfit(where)

    def _items(self, items: list[Any], live: Any, where: str) -> list[Any]:
        before = iter(list(live) if isinstance(live, list | tuple | deque) else ())
        return [self.unpack(each, next(before, None), where) for each in items]

    def _misfit(self, where: str) -> Unresumable:
        return Unresumable(
            f"{where.lstrip('.')} cannot be restored: between epochs keep only numbers, tensors, "
            "networks, containers of them, and objects that `setup` makes; no iterator"
        )
