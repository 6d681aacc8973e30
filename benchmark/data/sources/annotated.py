"""The user's samples joined with their annotators' votes."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from ...config.data_options import Columns
from ...utils.errors import UsageError, plain_name
from ...utils.naming import counted
from ..collection import Collection, as_text, short_list
from ..crowds.annotation_files import Annotations, read_annotations
from ..crowds.votes import Votes
from ..dataset import Integers
from ..tables.cells import MISSING, positions_among
from ..tables.feature_selection import is_an_id
from .classes import Classes
from .reading import read_training

# Votes times classes. Working out a consensus takes about 40 bytes for each.
MOST_VOTE_SCORES = 200_000_000


@dataclass(frozen=True, eq=False)
class Annotated:
    # Each has a label: its own, or else its majority's.
    samples: Collection
    classes: Classes
    # The label of a sample that nobody voted on counts as a vote of one more annotator.
    votes: Votes
    annotators: list[str]
    # Each sample as the annotations name it.
    ids: list[str] | list[int]
    fact: str


def read_annotated(data: Any, given: Any, columns: Columns, name: str = "data") -> Annotated:
    """With no `data`, the samples are those that the votes name, and have no inputs."""
    is_the_data = is_same(data, given)
    annotations = read_annotations(given, columns.encoding, is_the_data)
    if data is None:
        ids = pd.DataFrame({annotations.id_column or "id": annotations.votes["id"].unique()})
        samples = Collection(annotations.name, ids, None, None, annotations.where, whole=ids)
        return _joined(samples, replace(annotations, id_column=ids.columns[0]), False)
    # A long file's `label` is not the data's, nor an array's column 0 the data's column 0.
    shared = [
        e for e in annotations.columns if is_the_data or not (annotations.is_long or e.isdigit())
    ]
    samples = read_training(data, replace(columns, votes=(*shared,)), name)
    return _joined(samples, annotations, is_the_data)


def is_same(data: Any, annotations: Any) -> bool:
    are_paths = isinstance(data, Path) and isinstance(annotations, Path)
    return data.samefile(annotations) if are_paths else data is annotations


def _joined(samples: Collection, annotations: Annotations, is_the_data: bool) -> Annotated:
    keys = _keys(samples, annotations)
    if is_the_data and annotations.is_long and keys is not None:  # A sample has a row a vote.
        samples = samples.only(np.flatnonzero(~keys[0].duplicated()))
        keys = _keys(samples, annotations)
    ids, by = keys or (None, "row number")
    rows = _by_row(samples, annotations) if ids is None else _by_id(samples, annotations, ids, by)
    table, left_out = annotations.votes.assign(sample=rows), []
    if annotations.others and not is_the_data:
        left_out.append(f"{short_list(annotations.others)} of {annotations.name} (no votes)")
    if (unknown := rows < 0).any():
        example = table["id"][unknown].iloc[0]
        left_out.append(
            f"{counted(int(unknown.sum()), 'vote')} (no sample has an id such as {example!r})"
        )
    table = table[~unknown & ~_are_gaps(samples, annotations)]
    if (earlier := table.duplicated(["sample", "annotator"], keep="last")).any():
        left_out.append(f"{counted(earlier.sum(), 'vote')} (the annotator voted on it again later)")
    table = table[~earlier]

    own = samples.labels if samples.labels is not None else as_text([""] * len(samples))
    has_label = ~own.str.strip().str.lower().isin(MISSING).to_numpy(bool)
    has_votes = np.bincount(table["sample"], minlength=len(samples)) > 0
    kept = np.flatnonzero(has_votes | has_label)
    if dropped := len(samples) - len(kept):
        left_out.append(f"{counted(dropped, 'sample')} (no vote and no label)")
    where = annotations.where
    cast = Collection(
        annotations.name, table, as_text(table["label"]), None, lambda at: where(table.index[at])
    )
    labelled = [samples.only(np.flatnonzero(has_label))] if has_label.any() else []
    truths = [replace(samples.only(kept), labels=None)] * (samples.true_labels is not None)
    # Where every sample has a label, a vote for another class is a slip, or no vote at all.
    classes = Classes.of(samples) if has_label.all() else Classes.of(*labelled, cast, *truths)
    if len(table) * len(classes.names) > MOST_VOTE_SCORES:
        raise UsageError(f"{annotations.name}: votes times classes is over {MOST_VOTE_SCORES:,}.")

    annotators, names = pd.factorize(table["annotator"])
    unvoted = np.flatnonzero(has_label & ~has_votes)
    on = np.searchsorted(kept, np.concatenate([table["sample"], unvoted]))
    annotators = np.concatenate([annotators, np.full(len(unvoted), len(names))])
    labels = np.concatenate(
        [classes.number(table["label"], cast), classes.lookup(own.iloc[unvoted])]
    )
    order = np.argsort(on, kind="stable")
    votes = Votes(on[order], annotators[order], labels[order], len(classes.names))
    majority = np.array(classes.names, object)[votes.majority(np.random.default_rng(0))]
    samples = samples.only(kept).leaving_out(*left_out)
    filled = as_text(np.where(has_label[kept], own.iloc[kept], majority))
    fact = (
        f"Votes: {len(table):,} from {counted(len(names), 'annotator')} in {annotations.name}, on "
        f"{counted(int(has_votes.sum()), 'sample')}, matched by {by}."
    )
    named = [*samples.ids] if ids is None else ids.iloc[kept].tolist()
    return Annotated(replace(samples, labels=filled), classes, votes, [*names], named, fact)


def _keys(samples: Collection, annotations: Annotations) -> tuple[pd.Series[str], str] | None:
    """What the annotations' ids refer to, and its name. None stands for the rows' numbers."""
    if annotations.id_column is None:
        return None
    table = pd.DataFrame() if samples.whole is None else samples.whole
    named = [e for e in table.columns if plain_name(e) == plain_name(annotations.id_column)]
    named = named or [each for each in table.columns if plain_name(each) == "id"]
    named = named or [e for e in table.columns if is_an_id(e) and table[e].is_unique]
    if len(named) > 1:
        raise UsageError(
            f"{samples.name} has the ids {short_list(named)}. Give the column of ids in "
            f"{annotations.name} the name of the one that it means."
        )
    if named:
        return as_text(table[named[0]]).str.strip(), f"the column {named[0]!r}"
    if not samples.paths:
        return None
    wanted, paths = annotations.votes["id"], [PurePath(each) for each in samples.paths]
    forms = [samples.paths, [each.stem for each in paths], [*map(str, samples.inputs)]]
    forms += [["/".join(each.parts[-depth:]) for each in paths] for depth in (1, 2, 3)]
    best = max(map(as_text, forms), key=lambda each: wanted.isin(each).sum())
    are_rows = not best.is_unique and wanted.str.fullmatch(r"\d+").all()
    return (best, "file name") if wanted.isin(best).any() and not are_rows else None


def _by_id(samples: Collection, annotations: Annotations, ids: pd.Series[str], by: str) -> Integers:
    if (twice := ids.duplicated()).any():
        at = int(twice.argmax())
        raise UsageError(f"{samples.where(at)}: {ids[at]!r} is an earlier sample's id too.")
    codes, distinct = pd.factorize(annotations.votes["id"])
    rows = np.array(positions_among((*ids.tolist(),), distinct.tolist()), np.int64)
    if (rows < 0).all():
        raise UsageError(
            f"{annotations.name} has ids such as {distinct[0]!r}, and {by} of {samples.name} has "
            f"none of them, but such as {ids[0]!r}."
        )
    return rows[codes]


def _by_row(samples: Collection, annotations: Annotations) -> Integers:
    votes, count = annotations.votes, len(samples)
    if annotations.id_column is None and annotations.rows != count:
        raise UsageError(
            f"{annotations.name} has {annotations.rows:,} rows that are not empty, and "
            f"{samples.name} has {count:,} samples. Give both a column `id`."
        )
    numbers = pd.to_numeric(votes["id"], errors="coerce").to_numpy(float, na_value=np.nan)
    if numbers.min() >= 1 and annotations.id_column and _count_from_one(samples, votes, numbers):
        numbers = numbers - 1
    if (stray := ~np.isin(numbers, np.arange(count))).any():
        at = int(stray.argmax())
        raise UsageError(
            f"{annotations.where(at)}: {samples.name} has no column `id`, and {votes['id'][at]!r} "
            f"is none of its row numbers, 0 to {count - 1:,}."
        )
    return numbers.astype(np.int64)


def _count_from_one(samples: Collection, votes: pd.DataFrame, numbers: np.ndarray) -> bool:
    """For row numbers without a 0. The last one tells, or else the samples' own labels do."""
    if numbers.max() >= len(samples) or samples.labels is None:
        return bool(numbers.max() == len(samples))
    own, cast = samples.labels.to_numpy(object), votes["label"].to_numpy(object)
    from_zero, from_one = ((own[numbers.astype(int) - each] == cast).mean() for each in (0, 1))
    return bool(from_one > from_zero)


def _are_gaps(samples: Collection, annotations: Annotations) -> np.ndarray:
    """A full table of annotators' columns may have -1 for "no vote"."""
    labels = annotations.votes["label"]
    marked = labels.isin(["-1", "-1.0"]).to_numpy(bool)
    if annotations.is_long or not marked.any():
        return marked & False
    if samples.best_labels is not None:
        return marked & ~samples.best_labels.isin(["-1", "-1.0"]).any()
    if len(labels) < annotations.rows * len(annotations.columns) or labels.nunique() < 3:
        return marked & False
    if marked.mean() < 0.5:
        raise UsageError(
            f"{annotations.where(int(marked.argmax()))}: -1 may be a class or a missing vote. "
            "Leave the cells of missing votes empty, or give the class another name."
        )
    return marked
