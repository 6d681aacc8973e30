"""Samples that must not be parted by a split: copies of one another, and those of one group."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..dataset import Integers

Hashes = NDArray[np.uint64]
# Equal rows are copies if fewer than this many would be expected by chance. The second is for a
# table with few distinct rows, whose columns may well follow from one another.
_RARE, _IMPOSSIBLE = 0.05, 1e-9
_FEW_DISTINCT = 20


def column_hashes(column: pd.Series[Any]) -> Hashes:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.util.hash_array(column.cat.categories.to_numpy(object))[column.cat.codes]
    # Equal to a network, and whichever way a gap or a zero was written.
    with np.errstate(over="ignore"):
        numbers = column.to_numpy(np.float32) + np.float32(0)
    return pd.util.hash_array(np.where(np.isnan(numbers), np.float32(np.inf), numbers))


def table_copies(tables: Sequence[pd.DataFrame]) -> Integers:
    """A number for each row of the tables, which copies share.

    Where the columns allow few combinations, as sex and age do, equal rows are different samples.
    """

    def columns() -> Iterator[Hashes]:
        for name in tables[0].columns:
            yield np.concatenate([column_hashes(each[name]) for each in tables])

    count = sum(map(len, tables))
    hashes = np.zeros(count, np.uint64)
    for column in columns():
        hashes = hashes * np.uint64(1_000_003) + column
    rows, distinct = pd.factorize(hashes)
    sizes = np.bincount(rows)[rows]
    repeated = np.flatnonzero(sizes > 1)
    # Chance does not repeat a whole table, though a designed experiment may, many times.
    if not len(repeated) or (len(distinct) >= _FEW_DISTINCT and 1 < np.gcd.reduce(sizes) <= 5):
        return rows
    sizes = sizes[repeated]
    expected = np.log(count - sizes + 1)
    for column in columns():
        codes = pd.factorize(column)[0]
        expected += np.log(
            (np.bincount(codes)[codes[repeated]] - sizes + 0.5) / (count - sizes + 1)
        )
    few = len(distinct) < max(_FEW_DISTINCT, count / _FEW_DISTINCT)
    by_chance = repeated[expected > np.log(_IMPOSSIBLE if few else _RARE)]
    rows[by_chance] = len(distinct) + by_chance
    return rows


def linked(numberings: Sequence[Integers]) -> Integers | None:
    """Groups that hold whatever shares a number in any numbering. None if nothing does."""
    numbered = [pd.factorize(each)[0] for each in numberings]
    shared = [each for each in numbered if each.max() + 1 < len(each)]
    if len(shared) < 2:
        return next(iter(shared), None)
    from scipy.sparse import coo_array, csgraph  # Slow to import.

    count = len(shared[0])
    first = np.concatenate([np.unique(each, return_index=True)[1][each] for each in shared])
    rows = np.tile(np.arange(count), len(shared))
    links = coo_array((np.ones(len(rows), bool), (rows, first)), (count, count))
    return pd.factorize(csgraph.connected_components(links, directed=False)[1])[0]


def also_in_test(numbering: Integers, count: int) -> NDArray[np.bool_]:
    """For each of the first `count` samples, whether one of the rest has its number."""
    return np.isin(numbering[:count], numbering[count:])
