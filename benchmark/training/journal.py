"""Where each stage of a run stood at the end of its latest epoch."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import torch

from dat_bench.methods import Method
from dat_bench.training.batches import Samples
from dat_bench.training.snapshot import capture, restore

if TYPE_CHECKING:
    from dat_bench.training.task import TrainingTask

MAIN = "main"
# Snapshots take at most about one part in this many of a run, and a short run takes none.
_REST, _FIRST_SECONDS = 100, 1.0


@dataclass
class Journal:
    """A method can reach this, so it holds no score. Entries are replaced, never changed."""

    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    stage: str = MAIN
    # The time from which the next snapshot is worth taking. By default, never.
    due: float = math.inf
    rest: float = _REST

    @classmethod
    def kept(cls, entries: dict[str, dict[str, Any]]) -> "Journal":
        return cls(entries, due=time.perf_counter() + _FIRST_SECONDS)

    def of_rehearsal(self, number: int) -> "Journal":
        return replace(self, stage=f"{self.stage}/{number}")

    def note(self, epochs: int, method: Method, task: "TrainingTask") -> None:
        """Take a snapshot after `epochs` epochs, if one is due. A stage's end always gets one."""
        started, device = time.perf_counter(), task.labels.device
        concludes = epochs == task.epochs and self.stage != MAIN and self.due < math.inf
        if started < self.due and not concludes:
            return
        self.entries[self.stage] = {
            "epochs": epochs,
            "at": started,
            "rehearsals": task.rehearsals,
            "state": capture(_held(method, task, epochs), fixed=(type(task), Samples)),
            "random": torch.get_rng_state(),
            "card_random": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }
        self.due = started + self.rest * (time.perf_counter() - started)

    def resume(self, method: Method, task: "TrainingTask") -> int:
        """Bring a started method to its snapshot, and return the epochs that it has behind it."""
        if (entry := self.entries.get(self.stage)) is None:
            return 0
        device = task.labels.device
        restore(entry["state"], _held(method, task, entry["epochs"]), device)
        task.rehearsals = entry["rehearsals"]
        torch.set_rng_state(entry["random"])
        if device.type == "cuda" and entry["card_random"] is not None:
            torch.cuda.set_rng_state(entry["card_random"], device)
        return entry["epochs"]

    def offer(self, loss: float, task: "TrainingTask") -> None:
        """Remember the networks if `loss` is the lowest so far."""
        if loss < self.entries.get(self._best, {}).get("loss", math.inf):
            state = capture(task.modules)
            self.entries[self._best] = {"loss": loss, "state": state, "at": time.perf_counter()}

    def return_to_best(self, task: "TrainingTask") -> None:
        if self._best in self.entries:
            restore(self.entries[self._best]["state"], task.modules, task.labels.device)

    @property
    def _best(self) -> str:
        return f"{self.stage} at its best"


def _held(method: Method, task: "TrainingTask", epochs: int) -> dict[str, Any]:
    # The labels come first, so that a name that once pointed at them cannot overwrite them.
    held = {"labels": task.labels, "networks": task.modules, "self": method}
    return held | {"optimiser": task.optimizer.state} if epochs < task.epochs else held
