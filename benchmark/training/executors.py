"""How a method's steps are carried out: one by one, or replayed as CUDA graphs."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol, cast

import torch
from torch import Tensor

from ..methods import Step
from .batches import IndexedBatch

# Carries out one epoch's steps and yields their losses.
Executor = Callable[[Iterable[Step]], Iterator[Tensor]]
StepCall = Callable[[], Tensor]


def eagerly(steps: Iterable[Step]) -> Iterator[Tensor]:
    for step in steps:
        yield step.function(*step.batches).detach()


class Recorder(Protocol):
    def warm_up(self, work: StepCall) -> Tensor:
        """Do the work, so that lazy state exists before a recording."""

    def record(self, work: StepCall) -> StepCall:
        """Record the work without doing it, and return what replays it."""


class CudaRecorder:
    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()

    def warm_up(self, work: StepCall) -> Tensor:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = work()
        torch.cuda.current_stream().wait_stream(self._stream)
        return loss

    def record(self, work: StepCall) -> StepCall:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            loss = work()

        def replay() -> Tensor:
            graph.replay()
            return loss

        return replay


class GraphExecutor:
    """Records each kind of step once an epoch, and replays it on the epoch's other batches.

    A recording covers the gather, augmentation, both passes and the optimiser, and it freezes
    Python numbers. Making it anew each epoch is what lets the learning rate, Adam's
    beta1 and a method's own ramps move.
    """

    def __init__(self, recorder: Recorder | None = None) -> None:
        self._recorder = recorder or CudaRecorder()

    def __call__(self, steps: Iterable[Step]) -> Iterator[Tensor]:
        recordings: dict[Hashable, tuple[list[Tensor], StepCall]] = {}
        # A method's next stage may move parameters that have no optimiser state yet.
        warm: set[Hashable] = set()
        for step in steps:
            batches = cast(tuple[IndexedBatch, ...], step.batches)
            kind = (step.function, *((each.samples, len(each.indices)) for each in batches))
            if kind not in warm:
                warm.add(kind)
                yield self._recorder.warm_up(partial(step.function, *batches)).detach().clone()
                continue
            if kind not in recordings:
                fixed = [replace(each, indices=each.indices.clone()) for each in batches]
                replay = self._recorder.record(partial(step.function, *fixed))
                recordings[kind] = [each.indices for each in fixed], replay
            slots, replay = recordings[kind]
            for slot, batch in zip(slots, batches, strict=True):
                slot.copy_(batch.indices)
            yield replay().detach().clone()
