"""The HTML templates. Every value is escaped."""

import math
from typing import Any

from jinja2 import Environment, PackageLoader


def _figure(value: float | None, digits: int = 1) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:,.{digits}f}"


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("dat_bench.report")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["figure"] = _figure
    return environment.get_template(template).render(values)
