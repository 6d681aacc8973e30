"""Sorting runs into comparisons, so that unlike runs are never pooled."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from ..utils.errors import plain_name
from ..utils.naming import TRUE_LABELS, UNCHANGED, noise_name

MARKS = {
    "noise_rate": ("†", "told the true noise rate"),
    "transition": ("§", "told the true transition matrix"),
    "trusted": ("‡", "uses clean labels (the trusted set)"),
    "votes": ("°", "reads every annotator's vote"),
    "ensemble": ("¶", "scored as an ensemble of two or more networks"),
}
HIGHLIGHT = "▸"
_SPELLINGS = {"adam": "Adam", "sgd": "SGD", "muon": "Muon"}
_ENVIRONMENT = ("precision", "device", "hardware", "torch", "numpy", "dat_bench")


def with_failures(name: str, failed: int) -> str:
    return f"{name} ({failed} failed)" if failed else name


def legend_of(labels: Iterable[str]) -> list[str]:
    """What the marks on the labels mean."""
    used = "".join(labels)
    return [f"{mark} {meaning}" for mark, meaning in MARKS.values() if mark in used]


@dataclass(frozen=True)
class Comparison:
    """Runs that share data, split sizes and recipe.

    `runs` gains `label`, which names a row of a table, and `condition`, which names a column.
    """

    title: str
    slug: str
    runs: pd.DataFrame
    # By label, the name to print in its place, and the family to group it under.
    names: dict[str, str] = field(default_factory=dict)
    families: dict[str, str] = field(default_factory=dict)
    highlighted: frozenset[str] = frozenset()
    # CE on the true labels. It gives a row of reference, which no test or rank counts.
    ceiling: Comparison | None = None

    @cached_property
    def labels(self) -> list[str]:
        return list(self.runs["label"].cat.categories)

    @cached_property
    def conditions(self) -> list[str]:
        return list(self.runs["condition"].cat.categories)

    @property
    def noisy_test(self) -> bool:
        return bool((self.runs["test_labels"] == "noisy").any())

    @property
    def scored(self) -> str:
        return "Agreement with held-out noisy labels" if self.noisy_test else "Test accuracy"

    def labels_named(self, name: str) -> list[str]:
        """The rows that a label or a method's name stands for, the plainest first."""
        methods = self.runs.groupby("label", observed=True)["method"].first()
        alike = [str(each) for each in methods.index[methods.map(plain_name) == plain_name(name)]]
        return [name] if name in self.labels else sorted(alike, key=len)

    def label_of(self, name: str | None) -> str:
        """Failing that `ce`, and failing that the first."""
        return next(iter(self.labels_named(name or "ce") + self.labels_named("ce") + self.labels))

    @cached_property
    def remarks(self) -> dict[str, str]:
        """By label, what the method's paper trains with and this recipe lacks."""
        lacking = self.runs[self.runs["recipe_lacks"] != ""].drop_duplicates("label")
        return {
            label: f"[paper: {', '.join(_SPELLINGS.get(e, e) for e in lacks.split(', '))}]"
            for label, lacks in zip(lacking["label"], lacking["recipe_lacks"], strict=True)
        }

    def name(self, label: str) -> str:
        return self.names.get(label, label)

    def marked_name(self, label: str) -> str:
        return f"{HIGHLIGHT} " * (label in self.highlighted) + self.name(label)

    def row_name(self, label: str) -> str:
        return f"{self.marked_name(label)} {self.remarks.get(label, '')}".rstrip()

    @cached_property
    def failures(self) -> dict[str, int]:
        return dict(Counter(self.runs["label"][self.runs["status"] == "failed"]))

    def only(self, labels: list[str], conditions: list[str]) -> Comparison:
        """These rows and columns, in this order."""
        runs = self.runs[self.runs["label"].isin(labels) & self.runs["condition"].isin(conditions)]
        kept = {"label": labels, "condition": conditions}
        ordered = {
            k: runs[k].cat.set_categories(v).cat.remove_unused_categories() for k, v in kept.items()
        }
        return replace(self, runs=runs.assign(**ordered))

    def legend(self) -> list[str]:
        return legend_of(self.runs["label"].unique())

    @cached_property
    def notes(self) -> list[str]:
        runs, notes = self.runs, self.legend()
        if self.remarks:
            notes.append(
                "[paper: X] means that the method's paper uses X, which this recipe lacks."
            )
        if self.noisy_test:
            notes.append(
                "There is no clean test set: scores are on held-out noisy labels, so a right "
                "answer counts as wrong wherever the label is."
            )
        if failed := int((runs["status"] == "failed").sum()):
            notes.append(f"{failed} of {len(runs)} runs failed; runs.csv gives the reasons.")
        if (runs["noise"] == "open").any():
            notes.append("Under open-set noise, only the classes that remain are tested.")
        finished = runs[runs["status"] == "ok"]
        seeds = finished.groupby(["condition", "label"], observed=True)["seed"].agg(frozenset)
        if (seeds.groupby("condition", observed=True).nunique() > 1).any():
            notes.append(
                "Some cells of one column rest on different seeds, so are not fully paired."
            )
        if (finished.groupby(["condition", "seed"], observed=True)["pairing"].nunique() > 1).any():
            notes.append("Some runs of one seed drew other splits or labels, and are not paired.")
        if (finished.groupby("method")["method_code"].nunique() > 1).any():
            notes.append(
                "A method has rows for several versions of its code, named by their hashes."
            )
        kinds = finished.assign(
            device=finished["device"].astype(str).str.partition(":")[0] if len(finished) else ""
        )
        for column in _ENVIRONMENT:
            if len(values := sorted(kinds[column].dropna().unique())) > 1:
                notes.append(f"The runs differ in {column}: {', '.join(values)}.")
        return notes


def comparisons_of(runs: pd.DataFrame) -> list[Comparison]:
    found = [_comparison(group) for _, group in runs.groupby("comparison")] if len(runs) else []
    titles = Counter(each.title for each in found)
    for position, each in enumerate(found):
        if titles[each.title] > 1:  # The data's contents or the protocol differ.
            title = f"{each.title} [{each.runs['comparison'].iloc[0]}]"
            found[position] = replace(each, title=title)
    return sorted(found, key=lambda each: each.title)


def _title(first: pd.Series[str], budget: str) -> str:
    parts = [f"frozen {first['backbone']}" if first["frozen"] else first["backbone"]]
    if pd.notna(first["image_size"]) and "image_size=" not in first["changed_recipe"]:
        parts[0] += f" at {int(first['image_size'])} pixels"
    parts.append(f"{first['epochs']} epochs")
    if pd.notna(first["subset"]):
        parts.append(f"subset of {int(first['subset']):,}")
    if first["trusted"]:
        parts.append(f"{first['trusted']:,} trusted")
    shown = ("backbone=", "epochs=", "frozen=", "ngrams=True")
    parts += [each for each in first["changed_recipe"].split() if not each.startswith(shown)]
    return f"{first['dataset']}, recipe {first['recipe']} ({', '.join(parts)}){budget}"


def _comparison(runs: pd.DataFrame) -> Comparison:
    on_truth = runs["noise"] == TRUE_LABELS
    ceiling = runs[on_truth]
    # Other methods, or variants of CE, on the true labels make an ordinary column.
    if on_truth.all() or {*ceiling["method"]} != {"ce"} or ceiling["variant"].nunique() > 1:
        return _table_of(runs)
    return replace(_table_of(runs[~on_truth]), ceiling=_table_of(ceiling))


def _table_of(runs: pd.DataFrame) -> Comparison:
    first = runs.iloc[0]
    budgets = runs["trials"].unique()
    all_tuned = len(budgets) == 1 and budgets[0]
    title = _title(first, f", tuned with {budgets[0]} trials a method" if all_tuned else "")
    name = f"{first['dataset'][:40]}-{first['backbone'][:40]}-{first['comparison']}"

    runs = runs.assign(noisy=~runs["noise"].isin(UNCHANGED))
    runs = runs.sort_values(["noisy", "noise", "rate"], kind="stable")
    edited = runs.groupby("noise")["noise_code"].transform("nunique") > 1
    runs["noise"] = runs["noise"].mask(edited, runs["noise"] + " (" + runs["noise_code"] + ")")
    conditions = runs["noise"].combine(runs["rate"], noise_name)
    runs["condition"] = pd.Categorical(conditions, conditions.unique())
    # Tuning again may choose otherwise, and two choices are two methods.
    choices = runs.groupby(["variant", "condition"], observed=True)["trial"].transform("nunique")
    runs["variant"] = runs["variant"].mask(
        choices > 1, runs["variant"] + "." + runs["trial"].astype(str)
    )
    # The same run may be stored under two names for its data or its recipe.
    finished_first = runs.sort_values("status", ascending=False, kind="stable")
    runs = runs[~finished_first.duplicated(["variant", "condition", "seed"]).reindex(runs.index)]
    # A failed run never got as far as showing that it is one.
    runs = runs.assign(ensemble=runs.groupby("variant")["ensemble"].transform("any"))
    labels = _labels(runs.drop_duplicates("variant"), mark_tuned=not all_tuned)
    ordered = sorted(labels.values(), key=_natural)
    runs = runs.assign(label=pd.Categorical(runs["variant"].map(labels), ordered))
    return Comparison(title, re.sub(r"[^\w-]+", "-", name).lstrip("-"), runs)


def _labels(variants: pd.DataFrame, mark_tuned: bool) -> dict[str, str]:
    """The method, what the user changed, and whatever else tells two variants apart."""
    labels, groups = {}, defaultdict(list)
    for each in variants.to_dict("records"):
        groups[each["method"], each["changed_settings"], each["trials"]].append(each)
    for alike in groups.values():
        telling = [
            c for c in ("precision", "execution", "method_code") if len({e[c] for e in alike}) > 1
        ]
        if len({tuple(e[c] for c in telling) for e in alike}) < len(alike):
            telling = ["variant"]
        for row in alike:
            marked = row["privileges"].split() + ["ensemble"] * row["ensemble"]
            marks = "".join(MARKS[each][0] for each in marked)
            tuned = f"tuned, {row['trials']} trials" if mark_tuned and row["trials"] else ""
            details = " ".join(
                filter(None, [row["changed_settings"], tuned, *map(row.get, telling)])
            )
            labels[row["variant"]] = row["method"] + marks + (f" ({details})" if details else "")
    return labels


def _natural(label: str) -> list[str | float]:
    """Sorts beta=5 before beta=15."""
    parts = re.split(r"(\d+(?:\.\d+)?)", label.rstrip(")"))
    return [float(part) if odd % 2 else part for odd, part in enumerate(parts)]
