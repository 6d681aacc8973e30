"""A random sample of the labels for someone to check, and their verdicts on it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data.collection import as_text
from ..data.dataset import Integers
from ..data.sources.classes import Classes
from ..data.tables.table_files import read_table_file
from ..utils.errors import UsageError, match_name
from ..utils.files import escape_formula
from ..utils.hashing import random_stream

SAMPLED = 200
_IS_WRONG = dict.fromkeys(("wrong", "incorrect", "false", "no", "n"), True) | dict.fromkeys(
    ("right", "correct", "ok", "true", "yes", "y"), False
)


def draw_sample(count: int, seed: int) -> Integers:
    """In a random order, so that its first rows are a random sample too."""
    return random_stream(seed, "checked sample").permutation(count)[:SAMPLED]


def read_verdicts(given: Any, drawn: pd.DataFrame, classes: Classes) -> NDArray[np.bool_]:
    """Whether each checked label is wrong. `drawn` is the sample as the audit wrote it.

    A verdict is `right` or `wrong`, or the name of the true class.
    """
    name = "The checked sample" if isinstance(given, pd.DataFrame) else str(given)
    if not isinstance(given, pd.DataFrame):
        if not (path := Path(given).expanduser()).is_file():
            raise UsageError(f"There is no file {path}.")
        given = read_table_file(path, None, ("verdict", "fingerprint"))
    verdicts, ids, prints = (
        as_text(given[match_name(f"column of {name}", each, given.columns)]).str.strip()
        for each in ("verdict", "id", "fingerprint")
    )
    places = pd.Index(
        as_text(drawn["id"].map(escape_formula).tolist()) + drawn["fingerprint"].to_numpy()
    )
    filled = (verdicts != "").to_numpy(bool)
    rows = given.index[filled]
    at = places.get_indexer(pd.Index((ids.map(escape_formula) + prints.str.lower())[filled]))
    if not len(at):
        raise UsageError(f"{name} has no verdict. Write right or wrong in its column `verdict`.")
    if (stray := (at < 0) | pd.Index(at).duplicated()).any():
        raise UsageError(
            f"{name}, row {rows[stray.argmax()]}: it is repeated, or is not in the random sample "
            "of this data and seed. Only that sample gives an unbiased rate: check sample.csv."
        )
    verdicts = verdicts[filled].str.replace(r"^'([-+=@])", r"\1", regex=True)
    named, words = classes.lookup(verdicts), verdicts.str.lower().map(_IS_WRONG)
    if (unclear := (named >= 0) == words.notna().to_numpy()).any():
        verdict, is_both = verdicts.iloc[unclear.argmax()], named[unclear.argmax()] >= 0
        fault = (
            "is also a class. Write correct or incorrect"
            if is_both
            else "is neither right, wrong nor a class"
        )
        raise UsageError(f"{name}, row {rows[unclear.argmax()]}: the verdict {verdict!r} {fault}.")
    labels = classes.lookup(as_text(drawn["label"].iloc[at].tolist()))
    return np.where(named >= 0, named != labels, words.isin([True]))
