"""What is compared: the method contract, the registry and one file per method."""

import importlib
import pkgutil

from .contract import Batch, LossMethod, Method, Network, Predictor, Privilege, Step, Task
from .registry import METHODS, register
from .settings import setting
from .shared.averaging import Averaged

__all__ = [
    "METHODS",
    "Averaged",
    "Batch",
    "LossMethod",
    "Method",
    "Network",
    "Predictor",
    "Privilege",
    "Step",
    "Task",
    "register",
    "setting",
]

# A new file in this folder registers its method with no other edit.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
