"""What a CUDA graph does, on the CPU: the same operations on the same memory, and no Python."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ..training.executors import StepCall

_aten = torch.ops.aten
_WAITING = {_aten._local_scalar_dense, _aten.nonzero, _aten.masked_select, _aten.equal}
_INDEXING = {_aten.index, _aten.index_put_}


def _tensors(tree: Any) -> list[Tensor]:
    return [each for each in tree_leaves(tree) if isinstance(each, Tensor)]


def _one_hot(tensor: Tensor, num_classes: int) -> Tensor:
    return (tensor[..., None] == torch.arange(num_classes)).long()


class _AsOnAGpu(TorchFunctionMode):
    """`one_hot` reads its labels back to check their range on the CPU, but not on a GPU."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (_one_hot if function is F.one_hot else function)(*args, **(kwargs or {}))


class _Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._calls: list[tuple[Any, ...]] = []

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        operation = function.overloadpacket
        masked = operation in _INDEXING and any(t.dtype == torch.bool for t in _tensors(args[1]))
        if masked or operation in _WAITING:
            raise RuntimeError(f"a step waits for the device, at {function}")
        result = function(*args, **(kwargs or {}))
        # Aliases keep the shapes of this moment, which a later `squeeze_` would change.
        if torch.Tag.inplace_view not in function.tags:
            self._calls.append(
                tree_map_only(Tensor, Tensor.detach, (function, args, kwargs or {}, result))
            )
        return result

    @torch.no_grad()
    def play(self) -> None:
        for function, args, kwargs, recorded in self._calls:
            fresh = function(*args, **kwargs)
            for old, new in zip(_tensors(recorded), _tensors(fresh), strict=True):
                if old.untyped_storage().data_ptr() != new.untyped_storage().data_ptr():
                    old.copy_(new)


class TapeRecorder:
    def warm_up(self, work: StepCall) -> Tensor:
        return work()

    def record(self, work: StepCall) -> StepCall:
        with _AsOnAGpu(), _Tape() as tape:
            loss = work()
        played = False

        def replay() -> Tensor:
            nonlocal played
            if played:  # Taping did the work once already.
                tape.play()
            played = True
            return loss

        return replay
