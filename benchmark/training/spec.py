"""The frozen description of one run."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from dat_bench.data.noise import Noise
from dat_bench.hashing import digest
from dat_bench.store.record import Tuning
from dat_bench.training.recipes import Recipe

# Raise this when a change to the engine alters what a spec means (a split, a noise draw, a
# backbone, a score), so that older results are neither reused nor pooled with newer ones.
PROTOCOL = 1

Precision = Literal["fp32", "bf16"]
Execution = Literal["eager", "graph"]


@dataclass(frozen=True)
class RunSpec:
    """On one machine and install, a run is a pure function of this."""

    dataset: str
    data_fingerprint: str
    subset: int | None
    trusted: int
    noise: Noise
    recipe_name: str
    recipe: Recipe
    backbone_code: str  # A hash of a plugin's code, or of pretrained weights.
    method: str
    method_code: str
    settings: dict[str, Any]
    seed: int
    precision: Precision
    execution: Execution
    # For a trial, or a run with the settings that trials chose.
    tuning: Tuning | None = None

    def as_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        if tuning := plain.pop("tuning"):
            plain["tuning"] = tuning.model_dump()
        return plain | {
            "noise": self.noise.kind,
            "noise_code": self.noise.code,
            "rate": self.noise.rate,
            "recipe": self.recipe.stored(),
            "protocol": PROTOCOL,
        }

    @property
    def is_trial(self) -> bool:
        return self.tuning is not None and self.tuning.role == "trial"

    @cached_property
    def run_id(self) -> str:
        noise = str(self.noise).replace(":", "-")
        dataset = re.sub(r"[^A-Za-z0-9]+", "-", self.dataset).strip("-")[:40] or "data"
        return f"{dataset}_{noise}_{self.method}_s{self.seed}_{digest(self.as_dict())}"
