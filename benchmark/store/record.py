"""One run's result, as it is stored."""

from typing import Any, Literal

from pydantic import BaseModel

FORMAT = 1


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


class Record(BaseModel):
    format: int = FORMAT
    run_id: str
    status: Literal["ok", "failed"]
    reason: str = ""
    traceback: str = ""
    spec: StoredSpec
    # Where the user departed from the method's and the named recipe's defaults.
    changed_settings: dict[str, Any]
    changed_recipe: dict[str, Any]
    privileges: list[str]
    environment: dict[str, Any] = {}
    data: dict[str, Any] = {}
    seconds: float | None = None
    curves: dict[str, list[float | None]] = {}
    diagnostics: dict[str, dict[str, Any]] = {}
