"""A fair, fast benchmark for learning with noisy labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from dat_bench.auditing.audit import audit as audit
    from dat_bench.data.dataset import Dataset as Dataset
    from dat_bench.data.inspection import add_noise as add_noise
    from dat_bench.data.inspection import noisy_labels as noisy_labels
    from dat_bench.errors import UsageError as UsageError
    from dat_bench.models.predict import predict as predict
    from dat_bench.models.train import train as train
    from dat_bench.plugins import register_backbone as register_backbone
    from dat_bench.plugins import register_dataset as register_dataset
    from dat_bench.plugins import register_noise as register_noise
    from dat_bench.published.reproduce import reproduce as reproduce
    from dat_bench.report.write import write_report as write_report
    from dat_bench.runner.execute import run as run
    from dat_bench.runner.verify import verify as verify
    from dat_bench.speed.measure import measure_speed as measure_speed
    from dat_bench.store.frames import load_curves as load_curves
    from dat_bench.store.frames import load_runs as load_runs
    from dat_bench.store.status import status as status
    from dat_bench.training.divergence import estimate_divergence as estimate_divergence
    from dat_bench.tuning.tune import tune as tune

# Imported on first use, so that `--help` and reports never wait for torch.
_HOMES = {
    "Dataset": "data.dataset",
    "UsageError": "errors",
    "add_noise": "data.inspection",
    "audit": "auditing.audit",
    "estimate_divergence": "training.divergence",
    "load_curves": "store.frames",
    "load_runs": "store.frames",
    "measure_speed": "speed.measure",
    "noisy_labels": "data.inspection",
    "predict": "models.predict",
    "register_backbone": "plugins",
    "register_dataset": "plugins",
    "register_noise": "plugins",
    "reproduce": "published.reproduce",
    "run": "runner.execute",
    "status": "store.status",
    "train": "models.train",
    "tune": "tuning.tune",
    "verify": "runner.verify",
    "write_report": "report.write",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
