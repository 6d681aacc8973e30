"""The settings that were run at several values, as with `--set dat.beta=1,5,15`."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from ..results.record import Record
from ..results.rows import as_words
from .comparisons import Comparison


@dataclass(frozen=True)
class Sweep:
    method: str
    setting: str
    # By label, in ascending order. Words, such as auto, come after the numbers.
    values: dict[str, Any]
    # The method's other changed settings, which these rows share.
    others: str

    @property
    def is_numeric(self) -> bool:
        return all(type(each) in (int, float) for each in self.values.values())

    @property
    def is_logarithmic(self) -> bool:
        numbers = [*self.values.values()]
        return self.is_numeric and numbers[0] > 0 and numbers[-1] >= 10 * numbers[0]

    @property
    def axis(self) -> str:
        return f"{self.method}.{self.setting}" + f" ({self.others})" * bool(self.others)


def sweeps_of(comparison: Comparison, records: dict[str, Record]) -> list[Sweep]:
    """Rows of one method that differ in one setting alone."""
    groups: dict[tuple[str, ...], dict[str, Record]] = defaultdict(dict)
    for label, run_id in comparison.runs.drop_duplicates("label")[["label", "run_id"]].to_numpy():
        spec = records[run_id].spec
        for name in () if spec.tuning else spec.settings:
            rest = json.dumps(spec.settings | {name: None}, sort_keys=True)
            groups[spec.method, name, rest, spec.method_code, spec.precision, spec.execution][
                label
            ] = records[run_id]
    found = []
    for (method, name, *_), rows in groups.items():
        values = {label: each.spec.settings[name] for label, each in rows.items()}
        if len(values) > 1:
            ordered = sorted(
                values.items(),
                key=lambda e: (0, e[1], "") if type(e[1]) in (int, float) else (1, 0, str(e[1])),
            )
            others = {
                k: v for k, v in next(iter(rows.values())).changed_settings.items() if k != name
            }
            found.append(Sweep(method, name, dict(ordered), as_words(others)))
    return found
