"""The frozen description of one run."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from ..utils.hashing import digest
from ..utils.naming import noise_name
from .recipe import Recipe

# Raise this when a change to the engine alters what a spec means (a split, a noise draw, a
# backbone, a score), so that older results are neither reused nor pooled with newer ones.
PROTOCOL = 1
# Trials take their seeds from here up, so that the usual seeds stay fresh for the real runs.
TRIAL_SEEDS = 10_000

# With int8, frozen features are computed in integers, and the training is in float32.
Precision = Literal["fp32", "bf16", "int8"]
Execution = Literal["eager", "graph"]


class Tuning(BaseModel, frozen=True):
    """Marks a trial, or a run with the settings that trials chose."""

    role: Literal["trial", "tuned"]
    # Shared by the trials of one method, data set, noise and recipe.
    study: str
    # The trial's number, or that of the chosen one. Trial 0 has the defaults.
    trial: int
    # The recipe's values before tuning. Runs that share these go in one table.
    recipe: dict[str, float | str]
    # The settings and recipe fields that the trials vary.
    searched: tuple[str, ...] = ()
    # For a tuned run: how many trials, and their seeds.
    trials: int = 0
    seeds: tuple[int, ...] = ()


@dataclass(frozen=True)
class RunSpec:
    """On one machine and install, a run is a pure function of this.

    Each field that ends in `_code` is a hash of source code, of a file or of pretrained weights.
    """

    dataset: str
    data_fingerprint: str
    subset: int | None
    trusted: int
    noise: str
    rate: float
    noise_code: str
    recipe_name: str
    recipe: Recipe
    backbone_code: str
    method: str
    method_code: str
    settings: dict[str, Any]
    seed: int
    precision: Precision
    execution: Execution
    tuning: Tuning | None = None

    def as_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        if tuning := plain.pop("tuning"):
            plain["tuning"] = tuning.model_dump()
        return plain | {"recipe": self.recipe.stored(), "protocol": PROTOCOL}

    @property
    def noise_setting(self) -> str:
        """The noise as `--noise` takes it."""
        return noise_name(self.noise, self.rate, ":")

    @property
    def is_trial(self) -> bool:
        return self.tuning is not None and self.tuning.role == "trial"

    @cached_property
    def run_id(self) -> str:
        noise = self.noise_setting.replace(":", "-")
        dataset = re.sub(r"[^A-Za-z0-9]+", "-", self.dataset).strip("-")[:40] or "data"
        return f"{dataset}_{noise}_{self.method}_s{self.seed}_{digest(self.as_dict())}"
