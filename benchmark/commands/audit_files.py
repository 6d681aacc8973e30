"""The folder of an audit. An earlier one is replaced, unless someone has since worked on it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..auditing.noise_rate import NoiseRate
from ..utils.outputs import Output, checksum

# How each file begins, by what the audit must have to write it.
_FILES = {
    "labels": {
        "summary.json": rb'\{\s+"noise_rate".*"suspects_sha256"',
        "suspects.csv": b"id,",
        "gallery.html": b"<!doctype html>",
        "transition.csv": b"true class,",
        "classes.csv": b"class,samples,noise_rate,labelled_otherwise",
        "confusions.csv": b"true_class,label,samples,share",
        "sample.csv": b"id,label,verdict,fingerprint",
        "probabilities.npy": b"\x93NUMPY",
    },
    "inputs": {"duplicates.csv": b"set,part,id,label,kind", "outliers.csv": b"id,distance"},
    "votes": {
        "consensus.csv": b"id,label,confidence,votes,vote_gain",
        "annotators.csv": b"annotator,accuracy,accuracy_low",
    },
}


@dataclass
class AuditFiles:
    """With no `folder`, nothing is written."""

    folder: Path | None
    # The user's verdicts, which may stand in the folder's own sample.csv.
    checked: Any = None
    _outputs: dict[str, Output] = field(default_factory=dict)
    _stale: list[Output] = field(default_factory=list)

    @property
    def written(self) -> list[Path]:
        return [each.path for each in self._outputs.values()]

    def check(
        self, read: Iterable[Any], labels: bool = True, inputs: bool = True, votes: bool = False
    ) -> None:
        """Raise now, before any work, if a file could not be written."""
        if self.folder is None:
            return
        summary, suspects = self.folder / "summary.json", self.folder / "suspects.csv"
        # If the folder was copied here, only the summary's checksum shows that it is unedited.
        untouched = suspects.is_file() and summary.is_file()
        untouched = untouched and checksum(suspects).encode() in summary.read_bytes()
        read = [each for each in read if isinstance(each, str | Path)]
        checked = Path(self.checked).expanduser() if isinstance(self.checked, str | Path) else None
        for needs, wanted in {"labels": labels, "inputs": inputs, "votes": votes}.items():
            for name, start in _FILES[needs].items():
                known = untouched or needs == "votes" or name == "summary.json"
                output = Output(self.folder / name, start if known else None)
                if checked and checked.resolve() == output.path.resolve() and name == "sample.csv":
                    continue
                if wanted:
                    self._outputs[name] = output.check([*read, checked])
                elif labels and output.path.resolve() not in [Path(e).resolve() for e in read]:
                    self._stale.append(Output(output.path))

    def write_tables(self, **tables: pd.DataFrame) -> None:
        for each in self._stale:  # They would describe other data.
            each.remove()
        for name, table in tables.items():
            if output := self._outputs.get(f"{name}.csv"):
                header = ["true class"] * (name == "transition") + [*table.columns]
                output.write_table(header, table.itertuples(index=name == "transition", name=None))

    def write_probabilities(self, probabilities: NDArray[Any]) -> None:
        with self._outputs["probabilities.npy"].writing_bytes() as file:
            np.save(file, probabilities)

    def write_summary(self, rate: NoiseRate, facts: dict[str, Any]) -> None:
        summary = {
            "noise_rate": round(rate.estimate, 6),
            "noise_rate_low": round(rate.low, 6),
            "noise_rate_high": round(rate.high, 6),
            "lower_bound": rate.is_lower_bound,
            "model_too_weak": rate.is_model_weak,
            "checked": rate.is_checked,
            **facts,
            "suspects_sha256": checksum(self._outputs["suspects.csv"].path),
        }
        self._outputs["summary.json"].write(json.dumps(summary, indent=2) + "\n")

    def write_page(self, page: str) -> None:
        self._outputs["gallery.html"].write(page + "\n")
