"""An audit's suspects.csv, as the user has left it, applied to the labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dat_bench.data.dataset import Integers
from dat_bench.errors import UsageError, match_name
from dat_bench.inputs.classes import Classes
from dat_bench.inputs.collection import Collection, as_text
from dat_bench.inputs.sheets import read_sheet
from dat_bench.store.files import inert

_ANSWERS = dict.fromkeys(("true", "yes", "y", "x", "1", "wahr", "vrai", "verdadero"), True) | (
    dict.fromkeys(("false", "no", "n", "", "0", "falsch", "faux", "falso"), False)
)


def corrected(path: Path, samples: Collection, classes: Classes, labels: Integers) -> Integers:
    """Each flagged sample takes its suggested label. Rows may be in any order, or left out."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    sheet = read_sheet(path)

    def column(name: str) -> "pd.Series[str]":
        text = as_text(sheet[match_name(f"column of {path}", name, sheet.columns)]).str.strip()
        return text.str.replace(r"^'([-+=@])", r"\1", regex=True) if name != "id" else text

    answers = column("flagged").str.lower().map(_ANSWERS)
    if answers.hasnans:
        row = sheet.index[int(answers.isna().argmax())]
        raise UsageError(f"{path}, row {row}: `flagged` must be true or false.")
    sheet = sheet[answers.to_numpy(bool)]
    if sheet.empty:
        return labels
    rows = replace(samples, where=lambda position: f"{path}, row {sheet.index[position]}")
    old, new = (classes.number(column(each), rows) for each in ("label", "suggested_label"))
    # An image may be listed more than once, with different labels.
    places: dict[tuple[str, int], list[int]] = {}
    for at, (name, label) in enumerate(zip(samples.ids, labels.tolist(), strict=True)):
        places.setdefault((inert(str(name)).strip(), label), []).append(at)
    labels = np.array(labels)
    for position, name in enumerate(column("id")):
        if (name, old[position]) not in places:
            raise UsageError(
                f"{rows.where(position)}: {samples.name} has no sample {name!r} labelled "
                f"{classes.names[old[position]]!r}. Name the data as you did for the audit."
            )
        labels[places[name, old[position]]] = new[position]
    return labels
