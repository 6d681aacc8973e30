"""A fair, fast benchmark for learning with noisy labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .commands.apply import apply as apply
    from .commands.audit import audit as audit
    from .commands.export import export as export
    from .commands.noise import add_noise as add_noise
    from .commands.noise import noisy_labels as noisy_labels
    from .commands.predict import load_model as load_model
    from .commands.predict import predict as predict
    from .commands.reproduce import reproduce as reproduce
    from .commands.run import run as run
    from .commands.speed import measure_speed as measure_speed
    from .commands.train import train as train
    from .commands.tune import tune as tune
    from .commands.verify import verify as verify
    from .data.dataset import Dataset as Dataset
    from .plugins import register_backbone as register_backbone
    from .plugins import register_dataset as register_dataset
    from .plugins import register_noise as register_noise
    from .report.write import write_report as write_report
    from .results.frames import load_curves as load_curves
    from .results.frames import load_runs as load_runs
    from .results.status import status as status
    from .training.divergence import estimate_divergence as estimate_divergence
    from .utils.errors import UsageError as UsageError

# Imported on first use, so that `--help` and reports never wait for torch.
_HOMES = {
    "Dataset": "data.dataset",
    "UsageError": "utils.errors",
    "add_noise": "commands.noise",
    "apply": "commands.apply",
    "audit": "commands.audit",
    "estimate_divergence": "training.divergence",
    "export": "commands.export",
    "load_curves": "results.frames",
    "load_model": "commands.predict",
    "load_runs": "results.frames",
    "measure_speed": "commands.speed",
    "noisy_labels": "commands.noise",
    "predict": "commands.predict",
    "register_backbone": "plugins",
    "register_dataset": "plugins",
    "register_noise": "plugins",
    "reproduce": "commands.reproduce",
    "run": "commands.run",
    "status": "results.status",
    "train": "commands.train",
    "tune": "commands.tune",
    "verify": "commands.verify",
    "write_report": "report.write",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
