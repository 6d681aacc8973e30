"""An audit's suspects.csv, as the user has left it, applied to the labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...utils.errors import UsageError, match_name, plain_name
from ...utils.files import escape_formula
from ..collection import Collection, as_text
from ..dataset import Integers
from ..tables.cells import FALSE, TRUE
from ..tables.table_files import read_table_file
from .classes import Classes
from .sample_hashes import fingerprints

_ANSWERS = dict.fromkeys((*TRUE, "yes", "y", "x", "1"), True) | (
    dict.fromkeys((*FALSE, "no", "n", "", "0"), False)
)


@dataclass(frozen=True)
class Corrected:
    labels: Integers
    applied: int = 0
    # Flagged samples that have since been deleted, edited or relabelled.
    gone: int = 0
    # The samples to leave out.
    dropped: tuple[int, ...] = ()


class _Suspects:
    def __init__(
        self, path: Path, sheet: pd.DataFrame, samples: Collection, classes: Classes
    ) -> None:
        self._path, self.sheet, self._classes = path, sheet, classes
        self._rows = replace(samples, where=self.where)

    def where(self, position: int) -> str:
        return f"{self._path}, row {self.sheet.index[position]}"

    def column(self, name: str) -> pd.Series[str]:
        found = match_name(f"column of {self._path}", name, self.sheet.columns)
        text = as_text(self.sheet[found]).str.strip()
        return text.str.replace(r"^'([-+=@])", r"\1", regex=True) if name != "id" else text

    def marks(self, name: str | None) -> NDArray[np.bool_]:
        if name is None:
            return np.zeros(len(self.sheet), bool)
        answers = self.column(name).str.lower().map(_ANSWERS)
        if answers.hasnans:
            row = self.where(int(answers.isna().argmax()))
            raise UsageError(f"{row}: `{name}` must be true or false.")
        return answers.to_numpy(bool)

    def labels(self, name: str) -> list[int]:
        return [*map(int, self._classes.number(self.column(name), self._rows))]


def corrected(path: Path, samples: Collection, classes: Classes, labels: Integers) -> Corrected:
    """A flagged sample takes its suggested label, and one marked `drop` goes, in any row order."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    listed = _Suspects(path, read_table_file(path, None, ("flagged", "label")), samples, classes)
    drops = listed.marks("drop" if "drop" in map(plain_name, listed.sheet.columns) else None)
    answers = listed.marks("flagged") | drops
    if not answers.any():
        return Corrected(labels)
    flagged = _Suspects(path, listed.sheet[answers], samples, classes)
    drops = drops[answers]
    ids = [escape_formula(str(each)).strip() for each in samples.ids]
    by_content = "fingerprint" in map(plain_name, listed.sheet.columns)
    if not (by_content or samples.paths):
        _check_row_numbers(path, listed, ids, labels)
    keys = fingerprints(samples) if by_content else ids
    wanted = flagged.column("fingerprint" if by_content else "id")
    places: dict[tuple[str, int], list[int]] = {}
    for at, pair in enumerate(zip(keys, labels.tolist(), strict=True)):
        places.setdefault(pair, []).append(at)

    found, gone, dropped = np.array(labels), [], []
    old, new = flagged.labels("label"), flagged.labels("suggested_label")
    pairs = [*zip(wanted.str.lower() if by_content else wanted, old, strict=True)]
    for position, place in _matches(pairs, flagged.column("id").tolist(), places, ids):
        if drops[position]:  # If it is not found, it is gone already.
            dropped += [] if place is None else [place]
        elif place is not None:
            found[place] = new[position]
        elif (pairs[position][0], new[position]) not in places:  # Else it is corrected already.
            gone.append(position)
    if 2 * len(gone) > (len(pairs) if by_content else 0):
        raise UsageError(
            f"{flagged.where(gone[0])}: {samples.name} has no sample like this one, labelled "
            f"{classes.names[old[gone[0]]]!r}, and {len(gone):,} of the {len(pairs):,} flagged are "
            "missing. Give the data that was audited, with the same columns, or audit it again."
        )
    return Corrected(found, int((found != labels).sum()), len(gone), (*dropped,))


def _matches(
    pairs: list[tuple[str, int]],
    names: list[str],
    places: dict[tuple[str, int], list[int]],
    ids: list[str],
) -> Iterator[tuple[int, int | None]]:
    """Pair each flagged row with its sample. Among equal samples, the one with its id wins."""
    by_id = {(pair, ids[at]): at for pair in {*pairs} for at in places.get(pair, ())}
    exact = {row: by_id.pop(key, None) for row, key in enumerate(zip(pairs, names, strict=True))}
    taken = {*exact.values()}
    free = {pair: (at for at in places.get(pair, ()) if at not in taken) for pair in {*pairs}}
    for row, place in exact.items():
        yield row, next(free[pairs[row]], None) if place is None else place


def _check_row_numbers(path: Path, listed: _Suspects, ids: list[str], labels: Integers) -> None:
    """A list with no fingerprints must have every row and label, to show that no row has moved."""
    given = sorted(zip(listed.column("id"), listed.labels("label"), strict=True))
    if given != sorted(zip(ids, labels.tolist(), strict=True)):
        raise UsageError(
            f"{path} has no column `fingerprint`, and its ids and labels are not those of all the "
            "rows of the data, so its corrections might land on other rows. Audit the data again."
        )
