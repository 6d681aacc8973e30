"""Samples that repeat one another, and samples that are like no other."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from ..data.dataset import Integers
from ..data.ridge import Floats
from .features import centred
from .neighbours import NeighbourIndex, Neighbours

NEAREST = 10
# A near duplicate's squared distance is below this share of the usual one to the nearest sample.
# The share is smaller where over the second share of the samples would be as near by chance.
_NEAR, _BY_CHANCE = 0.13, 0.001
# An outlier's distance lies this many interquartile ranges above the upper quartile, as logarithms.
_FAR = 2
_VALUES_AT_ONCE = 2**22


def squared_distances(features: Floats, others: Floats, neighbours: Neighbours) -> Floats:
    """From each sample to its first ten neighbours among the `others`."""
    indices = neighbours.indices[:, :NEAREST]
    found, step = (
        np.empty(indices.shape, np.float32),
        _VALUES_AT_ONCE // others[0].size // NEAREST + 1,
    )
    for part in (slice(start, start + step) for start in range(0, len(features), step)):
        differences = others.take(indices[part], 0) - features[part, None]
        found[part] = np.einsum("ijk,ijk->ij", differences, differences)
    return np.where(indices < 0, np.inf, found)


def outliers_by(distances: Floats) -> pd.DataFrame:
    """`distances` are squared, to each sample's nearest neighbours."""
    # The median, since an outlier may itself be among a sample's neighbours.
    typical = np.sqrt(np.median(distances, 1), dtype=float)
    usual = np.log(typical[(typical > 0) & np.isfinite(typical)])
    low, middle, high = np.percentile(usual if len(usual) else 0, [25, 50, 75])
    rows = np.flatnonzero(typical > 1.01 * np.exp(high + _FAR * (high - low)))
    found = pd.DataFrame({"row": rows, "distance": (typical[rows] / np.exp(middle)).round(3)})
    return found.sort_values("distance", ascending=False, kind="stable", ignore_index=True)


def _near_limit(distances: Floats) -> float:
    ordered = np.sort(distances[:: len(distances) // 20_000 + 1], 1)
    ordered = ordered[(ordered[:, 0] > 0) & np.isfinite(ordered[:, -1])]
    if len(ordered) < NEAREST or ordered.shape[1] < NEAREST:
        return 0
    # Five times the neighbours take this much more squared distance: a lot, in few dimensions.
    growth = np.median(np.log(ordered[:, -1] / ordered[:, 1])) / np.log(NEAREST / 2)
    return float(min(_NEAR, _BY_CHANCE**growth) * np.median(ordered[:, 0]))


def duplicates_by(
    copies: Integers, labels: Integers, searches: list[tuple[Neighbours, Floats]]
) -> pd.DataFrame:
    """`searches` are from the training samples, and then any test samples, to the training samples.

    `copies` and `labels` cover both in that order. A label of -1 is unknown.
    """
    count, limit = len(searches[0][1]), _near_limit(searches[0][1])
    indices = np.concatenate(
        [each.indices[:, : distances.shape[1]] for each, distances in searches]
    )
    distances = np.concatenate([each for _, each in searches])
    # Equal features that are no copies are equal by chance, or empty.
    near = np.nonzero((distances > 0) & (distances < limit))
    _, first, numbers, sizes = np.unique(copies, True, True, True)
    starts = np.concatenate([np.arange(len(copies)), near[0]])
    ends = np.concatenate([first[numbers], indices[near]])
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), (len(copies),) * 2)
    sets = csgraph.connected_components(links, directed=False)[1]
    rows = np.flatnonzero((np.bincount(sets)[sets] > 1) & np.isin(sets, sets[:count]))
    rows = rows[np.argsort(sets[rows], kind="stable")]
    is_test, by_set = rows >= count, sets[rows]
    known = pd.Series(labels[rows]).where(labels[rows] >= 0)
    columns: dict[str, object] = {
        "set": pd.factorize(by_set)[0],
        "part": np.where(is_test, "test", "train"),
        "row": rows - count * is_test,
        "kind": np.where(sizes[numbers[rows]] > 1, "exact", "near"),
        "conflict": known.groupby(by_set).transform("nunique").to_numpy() > 1,
        "in_test": np.isin(by_set, by_set[is_test]),
    }
    return pd.DataFrame(columns)


def find_outliers(features: Any) -> pd.DataFrame:
    """The farthest first: each one's `row`, and its `distance` in multiples of the usual one."""
    points = centred(features)
    neighbours = NeighbourIndex(points).among_themselves(NEAREST)
    return outliers_by(squared_distances(points, points, neighbours))


def find_duplicates(features: Any, labels: Any = None, test_features: Any = None) -> pd.DataFrame:
    """A row for each member of each `set` of exact or near duplicates."""
    points = centred(features)
    index = NeighbourIndex(points)
    parts: list[tuple[NDArray[Any], Neighbours]] = [(points, index.among_themselves(NEAREST))]
    if test_features is not None:
        tested = centred(test_features, like=features)
        parts.append((tested, index.nearest(tested, parts[0][1].indices.shape[1])))
    copies = pd.factorize(np.array([row.tobytes() for each, _ in parts for row in each], object))[0]
    known = np.full(len(copies), -1)
    known[: len(points)] = -1 if labels is None else pd.factorize(np.asarray(labels))[0]
    searches = [(found, squared_distances(each, points, found)) for each, found in parts]
    return duplicates_by(copies, known, searches)
