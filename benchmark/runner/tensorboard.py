"""A run's curves for TensorBoard, as the run goes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dat_bench.store.record import Record

# Nobody should be tempted to choose a trial by these.
_TEST_SCORES = ("test_acc", "balanced_acc")


@contextmanager
def curve_writer(folder: Path | None, record: Record) -> Iterator[Callable[[], None]]:
    """Gives a function that writes the epochs which the record has gained."""
    if folder is None:
        yield lambda: None
        return
    from torch.utils.tensorboard import SummaryWriter  # An extra.

    written = 0

    def write() -> None:
        nonlocal written
        for name, curve in record.curves.items():
            for epoch, value in enumerate(curve[written:], written + 1):
                if value is not None and not (record.is_trial and name in _TEST_SCORES):
                    writer.add_scalar(name, value, epoch)
        written = len(record.curves["loss"])

    # An earlier try's points are purged, and a resumed run writes them anew from its checkpoint.
    with SummaryWriter(str(folder / record.run_id), purge_step=1, flush_secs=2) as writer:
        yield write
