"""An experiment as the user states it: flags, keyword arguments or a TOML file."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from ..utils.errors import UsageError, as_usage_error, match_name
from .assignments import Assignments, merged_assignments, read_assignments
from .data_options import DataOptions, data_sets, listed, words

MOST_TRIALS = 1000


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _shard(value: Any) -> Any:
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", str(value))
    number, count = map(int, found.groups()) if found else (0, 0)
    if not 1 <= number <= count:
        raise ValueError("write I/N, with I from 1 to N")
    return number, count


def _address(cluster: Any) -> Any:
    return getattr(cluster, "scheduler_address", cluster)


Names = Annotated[list[str], BeforeValidator(words), Field(min_length=1)]


class Grid(DataOptions, frozen=True):
    """Every combination of data set, noise, method, setting and seed."""

    methods: Names = ["ce", "gce", "coteaching", "dat"]
    datasets: Annotated[list[Any], BeforeValidator(data_sets), Field(min_length=1)] = ["digits"]
    # By default, none for the user's own data.
    noise: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)] | None = None
    seeds: int = Field(3, ge=1)
    first_seed: int = Field(0, ge=0, lt=2**31)
    recipe: str | None = None
    backbone: str | None = None
    frozen: bool | None = None
    image_size: int | None = None
    epochs: int | None = None
    val_fraction: float | None = None
    subset: int | None = Field(None, ge=1)
    trusted: int = Field(0, ge=0)
    set: Assignments = {}
    precision: Annotated[Literal["auto", "fp32", "bf16", "int8"], BeforeValidator(_lower)] = "auto"
    execution: Annotated[Literal["auto", "eager", "graph"], BeforeValidator(_lower)] = "auto"
    divergence: bool = False
    features: bool = False
    # For `tune`, and for the runs that follow it.
    trials: int = Field(10, ge=1, le=MOST_TRIALS)
    tuned: bool = False


class Resources(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    """Where the work is done and kept."""

    jobs: int | None = Field(None, ge=1)
    devices: Names = ["auto"]
    data_dir: Path | None = None
    out: Path = Path("results")
    cluster: Annotated[str | None, BeforeValidator(_address)] = None
    shard: Annotated[tuple[int, int], BeforeValidator(_shard)] | None = None
    # In seconds.
    checkpoint_every: float = Field(300, gt=0, le=10**6)
    timeout: float | None = Field(None, gt=0, le=10**8)
    debug: bool = False
    tensorboard: bool = False


@dataclass(frozen=True)
class Experiment:
    grids: list[Grid]
    resources: Resources
    # The methods that the caller, and not a file, gave settings for. Each must be run.
    adjusted: set[str]
    plugins: list[str | Path]
    # Each run becomes its trials.
    tuning: bool = False
    # For `train` and `audit`: no noise is added by default, and nothing is held out to test on.
    one_run: bool = False
    # Networks train for a small part of the recipe, and no test set is used.
    is_audit: bool = False

    @property
    def hold_out(self) -> bool:
        """Whether data with no test set gives up a part of itself as one."""
        return not self.one_run


def read_experiment(
    config: str | Path | None = None, plugins: Any = (), **options: Any
) -> Experiment:
    """`options` win over each [[grid]] of the file, which wins over the file's top level.

    A file cannot name plugins: reading one never runs code.
    """
    known = [*Grid.model_fields, *Resources.model_fields]
    given = _spelled({name: value for name, value in options.items() if value is not None}, known)
    top = _spelled(read_toml(Path(config)) if config else {}, [*known, "grid", "report"])
    top.pop("report", None)
    tables = top.pop("grid", None) or [{}]
    grids = []
    with as_usage_error():
        for table in [tables] if isinstance(tables, dict) else listed(tables):
            if not isinstance(table, dict):
                raise UsageError("`grid` must be written as [[grid]] tables.")
            layers = [top, _spelled(table, Grid.model_fields), given]
            merged = {name: value for layer in layers for name, value in layer.items()}
            merged["set"] = merged_assignments(layer.get("set", {}) for layer in layers)
            grids.append(Grid(**_only(merged, Grid)))
        resources = Resources(**_only(top | given, Resources))
    return Experiment(
        grids, resources, {owner for owner, _ in given.get("set", {})}, listed(plugins)
    )


def _only(values: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in model.model_fields}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        content = tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}.") from None
    if not content:
        raise UsageError(f"{path} is empty.")
    return content


def _spelled(values: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    spelled = {match_name("option", name, known): value for name, value in values.items()}
    if "set" in spelled:
        spelled["set"] = read_assignments(spelled["set"])
    return spelled
