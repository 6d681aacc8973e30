"""One run's result, as it is stored."""

from typing import Any, Literal

from pydantic import BaseModel

from ..config.spec import Tuning
from ..utils.naming import noise_name

# Format 1 lacks `tuning`, `source`, `noisy_test`, `detection` and the curve `balanced_acc`.
# Format 2 lacks `paper_uses`, `ensemble`, `tuning.searched` and the curves that methods log.
FORMAT = 3


class StoredSpec(BaseModel, extra="allow"):
    """Plain values only, so that a record outlives the method and recipe that made it."""

    protocol: int
    dataset: str
    data_fingerprint: str
    subset: int | None
    trusted: int
    noise: str
    noise_code: str
    rate: float
    recipe_name: str
    recipe: dict[str, Any]
    backbone_code: str
    method: str
    method_code: str
    settings: dict[str, Any]
    seed: int
    precision: str
    execution: str
    tuning: Tuning | None = None


class Record(BaseModel):
    format: int = FORMAT
    run_id: str
    status: Literal["ok", "failed"]
    reason: str = ""
    traceback: str = ""
    spec: StoredSpec
    # Where the user departed from the method's and the named recipe's defaults.
    changed_settings: dict[str, Any] = {}
    changed_recipe: dict[str, Any] = {}
    privileges: list[str]
    paper_uses: list[str] = []
    # Its predictions join those of several networks.
    ensemble: bool = False
    # The options that name the data and the noise, as they were typed.
    source: dict[str, Any] = {}
    # With no clean test set, held-out noisy labels stand in.
    noisy_test: bool = False
    environment: dict[str, Any] = {}
    data: dict[str, Any] = {}
    seconds: float | None = None
    curves: dict[str, list[float | None]] = {}
    # How well it finds the wrong labels, where the true ones are known.
    detection: dict[str, float] = {}
    diagnostics: dict[str, dict[str, Any]] = {}

    def add_epoch(self, scores: dict[str, float | None]) -> None:
        """A curve has a gap for each epoch in which the method logged nothing under its name."""
        done = len(self.curves.get("loss", ()))
        for name in [*self.curves, *(each for each in scores if each not in self.curves)]:
            self.curves.setdefault(name, [None] * done).append(scores.get(name))

    @property
    def typed_noise(self) -> str:
        """What `--noise` takes to give this run's noise."""
        return self.source.get("noise") or noise_name(self.spec.noise, self.spec.rate, ":")

    @property
    def is_final(self) -> bool:
        """Whether another try would end in the same way."""
        return self.status == "ok" or self.reason.startswith("diverged")

    @property
    def is_trial(self) -> bool:
        return self.spec.tuning is not None and self.spec.tuning.role == "trial"
