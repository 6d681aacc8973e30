"""The machine: which devices get workers, and the precision and threads that suit them."""

import logging
import math
import re
from dataclasses import dataclass
from typing import Literal

import joblib
import torch

from ..config.presets import DINOV2
from ..config.recipe import Recipe
from ..config.spec import Precision
from ..networks.int8 import supports_int8
from ..utils.errors import UsageError

log = logging.getLogger(__name__)

_MOST_THREADS = 8


@dataclass(frozen=True)
class Machine:
    devices: list[str]
    cores: int
    # Set for a machine that is not this one.
    precision: Precision | None = None

    @property
    def on_cpu(self) -> bool:
        return self.devices == ["cpu"]

    def best_precision(self) -> Precision:
        """bfloat16 only where it is native: emulated, it is slower than float32."""
        if self.precision:
            return self.precision
        if self.on_cpu:
            native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        else:
            native = all(torch.cuda.get_device_capability(each)[0] >= 8 for each in self.devices)
        return "bf16" if native else "fp32"

    @property
    def has_int8(self) -> bool:
        """A cluster's workers may be of any kind, so it does not count."""
        return self.on_cpu and not self.precision and supports_int8()

    def precision_for(self, recipe: Recipe, asked: Precision | Literal["auto"]) -> Precision:
        """int8 is automatic only for the one model on which it is known to keep the accuracy."""
        if asked == "auto":
            best, suits = self.best_precision(), recipe.frozen and recipe.backbone == DINOV2
            return "int8" if best == "fp32" and suits and self.has_int8 else best
        if asked == "int8" and not (recipe.frozen and recipe.is_pretrained):
            raise UsageError("--precision int8 is for the frozen features of a pretrained model.")
        if asked == "int8" and not self.has_int8:
            raise UsageError("--precision int8 needs this machine's own CPU, an x86 with AVX2.")
        return asked

    def nearest_precision(self, trained_in: str) -> Precision:
        """As in training, unless this machine lacks that precision or would emulate it."""
        if trained_in == "int8" and self.has_int8:
            return "int8"
        return self.best_precision() if trained_in == "bf16" else "fp32"

    def threads(self, heavy: bool) -> int:
        """Threads change rounding, so they depend on the backbone and the machine alone."""
        return self.cores // math.ceil(self.cores / _MOST_THREADS) if self.on_cpu and heavy else 1

    def worker_devices(self, heavy: set[bool], jobs: int | None) -> list[str]:
        """The device of each worker. `heavy` has that attribute of each backbone in the grid."""
        if self.on_cpu:
            room = self.cores // min(map(self.threads, heavy), default=1)
            return ["cpu"] * min(jobs or room, room)
        gpus = len(self.devices)
        count = jobs or max(gpus, min(gpus * runs_per_gpu(heavy), self.cores))
        return [self.devices[number % gpus] for number in range(count)]


def runs_per_gpu(heavy: set[bool]) -> int:
    """One run leaves much of a GPU idle, and with a light backbone most of it."""
    return 2 if any(heavy) else 4


def find_machine(asked: list[str]) -> Machine:
    """`asked` is `auto`, `cpu`, `cuda`, or GPUs as torch numbers them (`0`, `cuda:1`)."""
    cores, names = joblib.cpu_count(), [each.lower() for each in asked]
    if names == ["cpu"]:
        return Machine(["cpu"], cores)
    # torch counts only the GPUs that CUDA_VISIBLE_DEVICES shows.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    visible = [f"cuda:{index}" for index in range(count)]
    any_will_do = names == ["auto"] or (visible and names in (["cuda"], ["gpu"]))
    gpus = visible if any_will_do else [re.sub(r"^(\d+)$", r"cuda:\1", name) for name in names]
    if not set(gpus) <= set(visible):
        seen = f"or some of {', '.join(visible)}" if visible else "since no GPU is visible"
        raise UsageError(f"Bad devices {','.join(asked)!r}: give auto or cpu, {seen}.")
    usable = [each for each in dict.fromkeys(gpus) if _torch_is_built_for(each)]
    for gpu in (each for each in gpus if each not in usable):
        major, minor = torch.cuda.get_device_capability(gpu)
        fault = (
            f"This torch has no kernels for {gpu}, of compute capability {major}.{minor}. "
            "Install a build that has"
        )
        if not (any_will_do and (usable or names == ["auto"])):
            raise UsageError(f"{fault}, or choose other --devices.")
        log.warning("%s. Until then it is not used.", fault)
    return Machine(usable or ["cpu"], cores)


def _torch_is_built_for(gpu: str) -> bool:
    """Machine code runs on later GPUs of its major version, and PTX on all later ones."""
    found = (re.fullmatch(r"(sm|compute)_(\d+)(\d)([a-z]?)", e) for e in torch.cuda.get_arch_list())
    builds = [(each[1], (int(each[2]), int(each[3])), each[4]) for each in found if each]
    has = tuple(torch.cuda.get_device_capability(gpu))
    # ROCm names its architectures otherwise, and a suffix `a` means that one GPU alone.
    return not builds or any(
        version == has
        or (version < has and suffix != "a" and (kind == "compute" or version[0] == has[0]))
        for kind, version, suffix in builds
    )
