"""Labels as class numbers, or the first label that cannot be trusted to mean one class."""

import re
import unicodedata

import numpy as np
import pandas as pd

from dat_bench.data.dataset import MOST_CLASSES, Integers
from dat_bench.errors import UsageError
from dat_bench.inputs.collection import Collection, some

# Methods keep a number for each sample and class.
MOST_SCORES = 1_000_000_000


def _spelling(label: str) -> str:
    """macOS stores é as two characters, and a spreadsheet may save 3 as 3.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", label))


def _order(name: str) -> tuple[float, str]:
    return (int(name) if re.fullmatch(r"[-+]?\d{1,18}", name) else np.inf, name)


class Classes:
    """The classes that the training labels name, in numeric or else alphabetical order."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self._numbers = {name: number for number, name in enumerate(names)}

    @classmethod
    def of(cls, train: Collection) -> "Classes":
        first: dict[str, tuple[str, str]] = {}
        for labels in (each for each in (train.labels, train.true_labels) if each is not None):
            distinct = labels.drop_duplicates()
            if len(distinct) > min(MOST_CLASSES, max(10, len(labels) / 2)):
                raise UsageError(
                    f"{train.name} has {len(distinct):,} distinct labels among {len(labels):,} "
                    f"samples: too many for classes (the limit is {MOST_CLASSES:,}). "
                    "Is --label-column right?"
                )
            for position, label in zip(distinct.index, map(_spelling, distinct), strict=True):
                where = _filled(label, train, position)
                earlier, there = first.setdefault(_loose(label), (label, where))
                if earlier != label:
                    raise UsageError(
                        f"The labels {earlier!r} ({there}) and {label!r} ({where}) differ only "
                        "by case or spaces. Spell them alike, or give them distinct names."
                    )
        names = tuple(sorted((label.strip() for label, _ in first.values()), key=_order))
        if len(names) < 2:
            raise UsageError(f"Every label in {train.name} is {names[0]!r}: it takes two classes.")
        if len(names) * len(train) > MOST_SCORES:
            raise UsageError(f"{train.name}: samples times classes is over {MOST_SCORES:,}.")
        return cls(names)

    def lookup(self, labels: "pd.Series[str]") -> Integers:
        """-1 for a label that names no class."""
        codes, distinct = pd.factorize(labels)
        numbers = [self._numbers.get(_spelling(each).strip(), -1) for each in distinct]
        return np.array(numbers, np.int64)[codes]

    def number(self, labels: "pd.Series[str]", owner: Collection) -> Integers:
        numbers = self.lookup(labels)
        if numbers.min() < 0:
            position = int(numbers.argmin())
            label = labels.iloc[position]
            where = _filled(label, owner, position)
            alike = [each for each in self.names if _loose(each) == _loose(label)]
            hint = f"has: {some(list(self.names))}"
            if alike:
                hint = f"has {alike[0]!r}, which differs only by case or spaces"
            raise UsageError(f"{where}: the class {label!r} is unknown to training, which {hint}.")
        return numbers


def _loose(label: str) -> str:
    """Full-width letters count as another case."""
    return "".join(unicodedata.normalize("NFKC", _spelling(label)).split()).casefold()


def _filled(label: str, owner: Collection, position: int) -> str:
    """Where the label is, having checked that there is one."""
    where = owner.where(position)
    if not label.strip():
        raise UsageError(f"{where}: a label is empty. Fill it in, or remove the sample.")
    return where
