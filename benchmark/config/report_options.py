"""What a report shows: flags, keyword arguments, or the table [report] of a TOML file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from ..utils.errors import UsageError, as_usage_error, match_name
from .data_options import listed
from .experiment import read_toml


def _names(value: Any) -> list[str]:
    """A comma inside brackets is part of a row's label."""
    parts = (
        part.strip() for each in listed(value) for part in re.split(r",(?![^(]*\))", str(each))
    )
    return [each for each in parts if each]


def _renames(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    # A label may have an equals sign of its own, in brackets.
    pairs = [re.fullmatch(r"([^=(]+(?:\([^)]*\))?)\s*=(.+)", str(each)) for each in listed(value)]
    if not all(pairs):
        raise ValueError("write METHOD=NAME")
    return {each[1].strip(): each[2].strip() for each in pairs if each}


Names = Annotated[list[str], BeforeValidator(_names)]


class ReportOptions(BaseModel, extra="forbid", frozen=True):
    out: Path = Path("reports")
    # Each chooses and orders. With none, all are shown.
    methods: Names = []
    datasets: Annotated[list[str], BeforeValidator(listed)] = []
    noise: Names = []
    rename: Annotated[dict[str, str], BeforeValidator(_renames)] = {}
    highlight: Names = []
    rule: str | None = None
    baseline: str | None = None
    by_family: bool = False
    oracle: bool = False
    noisy_val: bool = False


def read_report_options(config: str | Path | None = None, **options: Any) -> ReportOptions:
    """`options` win over the file, which may be an experiment's with a table [report] in it."""
    stored = read_toml(Path(config)) if config else {}
    if not isinstance(stored := stored.get("report", stored), dict):
        raise UsageError("`report` must be written as a table [report].")
    layers = (stored, {name: value for name, value in options.items() if value is not None})
    known = ReportOptions.model_fields
    with as_usage_error():
        return ReportOptions(
            **{match_name("report option", k, known): v for e in layers for k, v in e.items()}
        )
