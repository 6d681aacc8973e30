"""The rows and columns that a report shows, with their names and their one order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from ..config.data_options import words
from ..config.papers import FAMILIES, paper_of
from ..config.report_options import ReportOptions
from ..utils.errors import UsageError, match_name, plain_name
from .comparisons import MARKS, Comparison
from .measures import Measure
from .ordering import best_first
from .scoreboard import Scoreboard

_UNMARKED = str.maketrans("", "", "".join(mark for mark, _ in MARKS.values()))


@dataclass(frozen=True)
class Selection:
    options: ReportOptions
    # Each is in the order to show. `methods` has the method of each label.
    labels: list[str]
    methods: dict[str, str]
    datasets: list[str]
    conditions: list[str]
    names: dict[str, str]
    highlighted: frozenset[str]

    @property
    def families(self) -> dict[str, str]:
        grouped = self.labels if self.options.by_family else []
        return {each: paper_of(self.methods[each]).family.title for each in grouped}

    def of(self, comparison: Comparison) -> Comparison | None:
        """Its chosen part, if it has one."""
        conditions = self.conditions if self.options.noise else comparison.conditions
        part = comparison.only(self.labels, conditions)
        if part.runs.empty or part.runs["dataset"].iloc[0] not in self.datasets:
            return None
        return replace(part, names=self.names, families=self.families, highlighted=self.highlighted)

    def boards(self, wholes: list[Scoreboard]) -> list[Scoreboard]:
        parts = [(part, each) for each in wholes if (part := self.of(each.comparison))]
        parts.sort(key=lambda each: self.datasets.index(each[0].runs["dataset"].iloc[0]))
        return [Scoreboard(part, whole=whole) for part, whole in parts]

    def in_order(self, wholes: list[Scoreboard], rule: Measure) -> Selection:
        """As the user listed the methods, or else the best first."""
        labels, boards = self.labels, self.boards(wholes)
        if boards and not self.options.methods:
            labels = best_first(
                pd.concat(each.standings(rule) for each in boards).reindex(columns=labels)
            )
        if families := self.families:
            labels = sorted(
                labels, key=lambda each: [e.title for e in FAMILIES].index(families[each])
            )
        return replace(self, labels=labels)


def select(comparisons: list[Comparison], options: ReportOptions) -> Selection:
    runs = pd.concat(each.runs.drop_duplicates(["label", "condition"]) for each in comparisons)
    methods = dict(zip(runs["label"].astype(str), runs["method"], strict=True))
    methods = {label: methods[label] for each in comparisons for label in each.labels}

    def labels_of(typed: list[str]) -> list[str]:
        return [*dict.fromkeys(label for each in typed for label in _labels(each, methods))]

    # A new name stands for the method's, so that marks and settings still follow it.
    names = {
        label: paper_of(method).name + label.removeprefix(method)
        for label, method in methods.items()
    }
    for typed, name in options.rename.items():
        for label in labels_of([typed]):
            rest = label.removeprefix(methods[label])
            names[label] = name + (rest if "(" not in typed else rest.partition(" (")[0])
    datasets = [*dict.fromkeys(runs["dataset"])]
    asked = [word for e in options.datasets for word in ([e] if e in datasets else words(e))]
    return Selection(
        options=options,
        labels=labels_of(options.methods) or [*methods],
        methods=methods,
        datasets=[*dict.fromkeys(match_name("data set", each, datasets) for each in asked)]
        or datasets,
        conditions=[*dict.fromkeys(_conditions(options.noise, runs))],
        names=names,
        highlighted=frozenset(labels_of(options.highlight)),
    )


def _labels(typed: str, methods: dict[str, str]) -> list[str]:
    """A method's name stands for all its rows, and a label with settings for one."""
    exact = [e for e in methods if typed in (e, e.translate(_UNMARKED)) and typed != methods[e]]
    if exact or typed.removesuffix(" ()") != typed:
        return exact or [e for e in _labels(typed.removesuffix(" ()"), methods) if "(" not in e]
    titles = {paper_of(each).name.lower(): each for each in methods.values()}
    method = titles.get(typed.lower()) or match_name(
        "method", typed, [*dict.fromkeys(methods.values())]
    )
    return [label for label, each in methods.items() if each == method]


def _conditions(typed: list[str], runs: pd.DataFrame) -> Iterator[str]:
    """As `run` takes them. A type with no rate stands for all of its rates."""
    known = runs.drop_duplicates("condition")[["condition", "noise", "rate"]].astype(
        {"condition": str}
    )
    kinds, kind = {plain_name(each.partition(":")[0]) for each in known["noise"]}, ""
    for word in typed:
        name, _, value = word.replace(" ", ":", 1).partition(":")
        kind, value = (plain_name(name), value) if plain_name(name) in kinds else (kind, word)
        found = [
            condition
            for condition, noise, rate in known.itertuples(index=False)
            if word == condition
            or (plain_name(noise.partition(":")[0]) == kind and _is_meant(value, noise, rate))
        ]
        if not found:
            raise UsageError(
                f"No run has the noise {word!r}. There are: {', '.join(known['condition'])}."
            )
        yield from found


def _is_meant(value: str, noise: str, rate: float) -> bool:
    if not value or ":" in noise:
        return plain_name(value) in ("", plain_name(noise.partition(":")[2]))
    try:
        return abs(float(value.rstrip("%")) / (100 if value.endswith("%") else 1) - rate) < 1e-9
    except ValueError:
        return False
