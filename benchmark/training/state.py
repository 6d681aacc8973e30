"""The state of training at the end of a recent epoch, from which a run can resume.

A run has a main stage, and one more for each auxiliary model that its method trains. The keys of
a stage's snapshot are part of the checkpoint format.
"""

import math
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import torch

from ..methods import Method
from .batches import Samples
from .snapshot import capture, restore

if TYPE_CHECKING:
    from .task import TrainingTask

MAIN = "main"


@dataclass
class TrainingState:
    """A method can reach this, so it holds no score.

    A snapshot is replaced whole and never edited, so that another thread can write it to disk.
    """

    # By stage.
    snapshots: dict[str, dict[str, Any]] = field(default_factory=dict)
    stage: str = MAIN
    # The time from which the next snapshot is taken. By default, none ever is.
    due: float = math.inf
    # After a snapshot, the run trains for this many times as long as that took.
    spacing: float = 100

    def for_rehearsal(self, number: int) -> TrainingState:
        return replace(self, stage=f"{self.stage}/{number}")

    def end_epoch(self, epochs: int, method: Method, task: TrainingTask) -> None:
        """Take a snapshot if one is due. An auxiliary model's last epoch always gets one."""
        started, device = time.perf_counter(), task.labels.device
        ends_stage = epochs == task.epochs and self.stage != MAIN and self.due < math.inf
        if started < self.due and not ends_stage:
            return
        self.snapshots[self.stage] = {
            "epochs": epochs,
            "at": started,
            "rehearsals": task.rehearsals,
            "state": capture(_objects(method, task, epochs), fixed=(type(task), Samples)),
            "random": torch.get_rng_state(),
            "card_random": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }
        self.due = started + self.spacing * (time.perf_counter() - started)

    def resume(self, method: Method, task: TrainingTask) -> int:
        """Bring a started method to its snapshot, and return how many epochs it has done."""
        if (snapshot := self.snapshots.get(self.stage)) is None:
            return 0
        device = task.labels.device
        restore(snapshot["state"], _objects(method, task, snapshot["epochs"]), device)
        task.rehearsals = snapshot["rehearsals"]
        torch.set_rng_state(snapshot["random"])
        if device.type == "cuda" and snapshot["card_random"] is not None:
            torch.cuda.set_rng_state(snapshot["card_random"], device)
        return snapshot["epochs"]

    def keep_if_best(self, loss: float, task: TrainingTask) -> None:
        """Remember the networks if `loss` is the lowest so far."""
        if loss < self.snapshots.get(self._best, {}).get("loss", math.inf):
            state = capture(task.modules)
            self.snapshots[self._best] = {"loss": loss, "state": state, "at": time.perf_counter()}

    def restore_best(self, task: TrainingTask) -> None:
        if self._best in self.snapshots:
            restore(self.snapshots[self._best]["state"], task.modules, task.labels.device)

    @property
    def _best(self) -> str:
        return f"{self.stage} at its best"


def _objects(method: Method, task: TrainingTask, epochs: int) -> dict[str, Any]:
    # The labels come first. Otherwise an attribute that began as another name for them, and has
    # changed since, would be restored into them.
    objects = {"labels": task.labels, "networks": task.modules, "self": method}
    return objects | {"optimiser": task.optimizer.state} if epochs < task.epochs else objects
