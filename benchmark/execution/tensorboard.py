"""A run's curves for TensorBoard, as the run goes on."""

from pathlib import Path
from typing import Any

from ..results.record import Record

# A trial's are left out, so that nobody is tempted to choose by them.
_TEST_SCORES = ("test_acc", "balanced_acc")


class CurveWriter:
    """With no `folder`, it writes nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._written = folder, 0
        self._writer: Any = None

    def __enter__(self) -> None:
        self._writer, self._written = None, 0

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def write(self, record: Record) -> None:
        """Write the epochs that the record has gained."""
        if self._folder is None:
            return
        if self._writer is None:
            from torch.utils.tensorboard import SummaryWriter  # An extra.

            # An earlier try's points are purged. A resumed run writes them anew.
            folder = str(self._folder / record.run_id)
            self._writer = SummaryWriter(folder, purge_step=1, flush_secs=2)
        for name, curve in record.curves.items():
            for epoch, value in enumerate(curve[self._written :], self._written + 1):
                if value is not None and not (record.is_trial and name in _TEST_SCORES):
                    self._writer.add_scalar(name, value, epoch)
        self._written = len(record.curves.get("loss", ()))
