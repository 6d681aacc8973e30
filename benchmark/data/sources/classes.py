"""Labels as class numbers, or the first label that cannot be trusted to mean one class."""

import re
import unicodedata

import numpy as np
import pandas as pd

from ...utils.errors import UsageError
from ..collection import Collection, short_list
from ..dataset import MOST_CLASSES, Integers
from ..tables.cells import GAPS, MISSING, is_number, positions_among, tidy

# Methods keep a number for each sample and class.
MOST_SCORES = 1_000_000_000


def _order(name: str) -> tuple[float, str]:
    whole = re.fullmatch(r"([-+]?\d{1,18})([.,]0{1,2})?", name)
    return (int(whole[1]) if whole else np.inf, name)


class Classes:
    """The classes that the training labels name, in numeric or else alphabetical order."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names

    @classmethod
    def of(cls, *owners: Collection) -> Classes:
        first: dict[str, tuple[str, str]] = {}
        columns = [(each, labels) for each in owners for labels in (each.labels, each.true_labels)]
        for train, labels in columns:
            if labels is None:
                continue
            distinct = labels.drop_duplicates().str.normalize("NFC")  # macOS stores é in two parts.
            if len(distinct) > min(MOST_CLASSES, max(10, len(labels) / 2)):
                raise UsageError(
                    f"{train.name} has {len(distinct):,} distinct labels among {len(labels):,} "
                    f"samples: too many for classes (the limit is {MOST_CLASSES:,}). "
                    "Is --label-column right?"
                )
            # The name of a class folder is always meant.
            gaps = _gaps(distinct) if train.paths is None or train.columns.label else set()
            # The true labels may be written as 1.0 where the given ones are 1.
            known = cls(tuple(label for label, _ in first.values())).lookup(distinct)
            for position, label in distinct[known < 0].items():
                where = _filled(label, train, int(str(position)), label in gaps)
                earlier, there = first.setdefault(_loose(label), (label, where))
                if earlier != label:
                    raise UsageError(
                        f"The labels {earlier!r} ({there}) and {label!r} ({where}) differ only by "
                        "case or spaces, or by zeros after a decimal mark. Spell them alike, or "
                        "give them distinct names."
                    )
        names = tuple(sorted((label.strip() for label, _ in first.values()), key=_order))
        if len(names) < 2:
            raise UsageError(f"Every label in {train.name} is {names[0]!r}: it takes two classes.")
        if len(names) * len(train) > MOST_SCORES:
            raise UsageError(f"{train.name}: samples times classes is over {MOST_SCORES:,}.")
        return cls(names)

    def lookup(self, labels: pd.Series[str]) -> Integers:
        """-1 for a label that names no class."""
        codes, distinct = pd.factorize(labels)
        spelled = [unicodedata.normalize("NFC", each).strip() for each in distinct]
        return np.array(positions_among(self.names, spelled), np.int64)[codes]

    def number(self, labels: pd.Series[str], owner: Collection) -> Integers:
        numbers = self.lookup(labels)
        if numbers.min() < 0:
            position = int(numbers.argmin())
            label = labels.iloc[position]
            where = _filled(label, owner, position)
            alike = [each for each in self.names if _loose(each) == _loose(label)]
            hint = f"has: {short_list(list(self.names))}"
            if alike:
                hint = f"has {alike[0]!r}, which differs only by case or spaces"
            raise UsageError(f"{where}: the class {label!r} is unknown to training, which {hint}.")
        return numbers


def has_labels(samples: Collection, classes: Classes) -> bool:
    """A competition's test part has no column for them, or a gap or -1 in every row."""
    if (labels := samples.best_labels) is None:
        return False
    distinct = labels.drop_duplicates()
    unknown = distinct[classes.lookup(distinct) < 0]
    return len(unknown) < len(distinct) or not tidy(unknown).isin(["", "-1", "unknown"]).all()


def _gaps(labels: pd.Series[str]) -> set[str]:
    """The labels that say that there is none. "none" and "-" can be classes, but not of numbers."""
    plain = {each: each.strip().lower() for each in labels}
    numbered = [is_number(each) for each in plain.values() if each not in GAPS]
    words = GAPS if numbered and all(numbered) else MISSING
    return {each for each, word in plain.items() if word in words}


def _loose(label: str) -> str:
    """Full-width letters count as another case."""
    text = "".join(unicodedata.normalize("NFKC", label).split()).casefold()
    return re.sub(r"^(-?\d+)[.,](0|00|0{4,})$", r"\1", text)


def _filled(label: str, owner: Collection, position: int, is_a_gap: bool = False) -> str:
    """Which samples have a label. Raises if one that needs it has none."""
    where = owner.where(position)
    if not label.strip():
        raise UsageError(f"{where}: a label is empty. Fill it in, or remove the sample.")
    if is_a_gap:
        raise UsageError(
            f"{where}: a label is empty, as {label!r} marks a missing value. Fill it in, or remove "
            "the sample. If it is a class, give it another name."
        )
    return where
