"""Keeping what is scored apart from what is trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...utils.errors import UsageError
from ...utils.naming import counted
from ..cache import Inputs
from ..dataset import Integers
from ..splits import split_by_group, stratified_order
from ..tables.cells import meanings, tidy
from .copies import also_in_test, linked, table_copies

Values = pd.DataFrame | Inputs
HELD_OUT = 0.2
FEWEST_GROUPS = 5


@dataclass(frozen=True)
class Separation:
    # The training samples that are in no way in the test set. None for all.
    rows: Integers | None
    # For every training sample.
    groups: Integers | None
    facts: list[str]
    left_out: list[str]


def copies_among(sets: Sequence[Values]) -> Integers:
    """A number for each sample of the sets, which copies share."""
    hashes = [each.row_hashes() for each in sets if isinstance(each, Inputs)]
    tables = [each for each in sets if isinstance(each, pd.DataFrame)]
    return table_copies(tables) if tables else pd.factorize(np.concatenate(hashes))[0]


def text_copies(texts: Sequence[pd.Series[str]]) -> Integers:
    """Texts that differ only in case or spaces are copies. Empty ones are not."""
    plain = pd.concat(texts).str.lower().str.replace(r"\s+", " ", regex=True)
    return np.where(plain == "", -1 - np.arange(len(plain)), pd.factorize(plain)[0])


def group_numbers(columns: list[pd.Series[str]]) -> Integers:
    """A sample with a gap is a group of its own."""
    codes, distinct = pd.factorize(tidy(pd.concat(columns)))
    keys = np.array([max(meanings(each)) for each in distinct], object)
    gaps = np.array(distinct == "", bool)[codes]
    return np.where(gaps, -1 - np.arange(len(codes)), pd.factorize(keys)[0][codes])


def separate(name: str, count: int, copies: Integers, groups: Integers | None) -> Separation:
    """The numberings are of the `count` training samples, and then of any test samples."""
    facts, left_out, kept = [], [], np.ones(count, bool)
    numberings = {"with a copy in the test set": copies, "whose group is in the test set": groups}
    for what, numbering in numberings.items():
        if numbering is not None and (shared := also_in_test(numbering, count) & kept).any():
            left_out.append(f"{counted(int(shared.sum()), 'training sample')} {what}")
            kept &= ~shared
    if not kept.any():
        raise UsageError(
            f"Nothing of {name} is left to train on, after leaving out {' and '.join(left_out)}."
        )
    if repeats := count - len(pd.unique(copies[:count])):
        facts.append(
            f"Copies: {counted(repeats, 'sample')}. Every split keeps each with its original."
        )
    together = linked([each[:count] for each in numberings.values() if each is not None])
    if together is not None and (distinct := len(pd.unique(together[kept]))) < FEWEST_GROUPS:
        raise UsageError(
            f"{name} has {distinct} groups of samples that are copies or belong together, and "
            f"splitting takes at least {FEWEST_GROUPS}."
        )
    return Separation(None if kept.all() else np.flatnonzero(kept), together, facts, left_out)


def hold_out(name: str, labels: Integers, groups: Integers | None) -> tuple[Integers, Integers]:
    """The rows to train on, and those to score on. Each class keeps a sample to train on."""
    order = stratified_order(labels, np.random.default_rng(0))  # The same for every seed.
    held = np.zeros(len(order), bool)
    held[split_by_group(order, [max(1, round(HELD_OUT * len(order)))], groups)[0]] = True
    needed = ~np.isin(labels, labels[~held])
    held &= ~(needed if groups is None else np.isin(groups, groups[needed]))
    if not held.any():
        raise UsageError(f"{name} has too few samples to hold any out. Give --test.")
    return np.flatnonzero(~held), np.flatnonzero(held)
