"""What a CUDA graph does, on the CPU: the same operations on the same memory, and no Python."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
WAITS_FOR_THE_DEVICE = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}


def tensors(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def memory(tensor):
    return tensor.untyped_storage().data_ptr()


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function.overloadpacket not in WAITS_FOR_THE_DEVICE, f"{function} cannot be recorded"
        if function.overloadpacket in (aten.index, aten.index_put_):
            assert all(each.dtype != torch.bool for each in tensors(args[1])), "a boolean index"
        result = function(*args, **(kwargs or {}))
        self.calls.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def play(self):
        for function, args, kwargs, recorded in self.calls:
            fresh = function(*args, **kwargs)
            for old, new in zip(tensors(recorded), tensors(fresh), strict=True):
                if memory(old) != memory(new):
                    old.copy_(new)


class TapeRecorder:
    def __init__(self):
        self.replays = 0

    def warm_up(self, work):
        return work()

    def record(self, work):
        with Tape() as tape:
            loss = work()
        already_done = [True]  # Taping did the work, so the first replay has nothing to add.

        def replay():
            if already_done:
                already_done.clear()
            else:
                tape.play()
                self.replays += 1
            return loss

        return replay
