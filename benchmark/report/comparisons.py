"""Sorting runs into comparisons, so that unlike runs are never pooled."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import pandas as pd

from dat_bench.naming import noise_name

MARKS = {
    "noise_rate": ("†", "told the true noise rate"),
    "transition": ("§", "told the true transition matrix"),
    "trusted": ("‡", "uses clean labels (the trusted set)"),
}


@dataclass(frozen=True)
class Comparison:
    """Runs that share data, split sizes and recipe.

    `runs` gains `label`, which names a row of a table, and `condition`, which names a column.
    """

    title: str
    slug: str
    runs: pd.DataFrame

    @property
    def labels(self) -> list[str]:
        return list(self.runs["label"].cat.categories)

    @property
    def conditions(self) -> list[str]:
        return list(self.runs["condition"].cat.categories)

    def legend(self) -> list[str]:
        """What the marks on the labels mean."""
        used = "".join(self.runs["label"].unique())
        return [f"{mark} {meaning}" for mark, meaning in MARKS.values() if mark in used]


def comparisons_of(runs: pd.DataFrame) -> list[Comparison]:
    found = [_comparison(group) for _, group in runs.groupby("comparison")]
    titles = Counter(each.title for each in found)
    for position, each in enumerate(found):
        if titles[each.title] > 1:  # The data's contents or the protocol differ.
            title = f"{each.title} [{each.runs['comparison'].iloc[0]}]"
            found[position] = replace(each, title=title)
    return sorted(found, key=lambda each: each.title)


def _comparison(runs: pd.DataFrame) -> Comparison:
    first = runs.iloc[0]
    parts = [first["backbone"], f"{first['epochs']} epochs"]
    if pd.notna(first["subset"]):
        parts.append(f"subset of {int(first['subset']):,}")
    if first["trusted"]:
        parts.append(f"{first['trusted']:,} trusted")
    parts += [
        change
        for change in first["changed_recipe"].split()
        if not change.startswith(("backbone=", "epochs="))
    ]
    title = f"{first['dataset']}, recipe {first['recipe']} ({', '.join(parts)})"
    slug = re.sub(r"[^\w-]+", "-", f"{first['dataset']}-{first['backbone']}-{first['comparison']}")

    runs = runs.assign(noisy=runs["noise"] != "clean").sort_values(["noisy", "noise", "rate"])
    edited = runs.groupby("noise")["noise_code"].transform("nunique") > 1
    runs["noise"] = runs["noise"].mask(edited, runs["noise"] + " (" + runs["noise_code"] + ")")
    conditions = runs["noise"].combine(runs["rate"], noise_name)
    labels = _labels(runs.drop_duplicates("variant"))
    ordered = sorted(labels.values(), key=_natural)
    runs = runs.assign(
        condition=pd.Categorical(conditions, conditions.unique()),
        label=pd.Categorical(runs["variant"].map(labels), ordered),
    )
    return Comparison(title, slug, runs)


def _labels(variants: pd.DataFrame) -> dict[str, str]:
    """The method, what the user changed, and whatever else tells two variants apart."""
    labels = {}
    for _, alike in variants.groupby(["method", "changed_settings"]):
        telling = [c for c in ("precision", "execution", "method_code") if alike[c].nunique() > 1]
        if alike.duplicated(["method", *telling]).any():
            telling = ["variant"]
        for _, row in alike.iterrows():
            marks = "".join(MARKS[each][0] for each in row["privileges"].split())
            details = " ".join([row["changed_settings"], *row[telling]]).strip()
            labels[row["variant"]] = row["method"] + marks + (f" ({details})" if details else "")
    return labels


def _natural(label: str) -> list[str | float]:
    """Sorts beta=5 before beta=15."""
    parts = re.split(r"(\d+(?:\.\d+)?)", label.rstrip(")"))
    return [float(part) if odd % 2 else part for odd, part in enumerate(parts)]
