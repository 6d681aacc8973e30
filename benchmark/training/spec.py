"""The frozen description of one run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from dat_bench.data.noise import Noise
from dat_bench.hashing import digest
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
    backbone_code: str  # A hash, for a plugin's backbone.
    method: str
    method_code: str
    settings: dict[str, Any]
    seed: int
    precision: Precision
    execution: Execution

    def as_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return plain | {
            "noise": self.noise.kind,
            "noise_code": self.noise.code,
            "rate": self.noise.rate,
            "recipe": self.recipe.model_dump(),
            "protocol": PROTOCOL,
        }

    @cached_property
    def run_id(self) -> str:
        noise = str(self.noise).replace(":", "-")
        return f"{self.dataset}_{noise}_{self.method}_s{self.seed}_{digest(self.as_dict())}"
