"""Each sample's nearest neighbours, by the cosine of their features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..data.ridge import Floats

# Up to this many samples, all pairs are compared. Beyond it, Faiss searches nearby clusters.
MOST_EXACT = 30_000
# For Faiss: the samples in a cluster, and how many clusters are searched.
_CLUSTER_SIZE, _SEARCHED = 400, 8
# Unless the samples are few, only the leading principal components are compared.
_FEW, _COMPONENTS = 2500, 128
_PAIRS_AT_ONCE, _ROWS_AT_ONCE = 2**21, 16_384


@dataclass(frozen=True)
class Neighbours:
    """A row for each sample, the nearest first. Where there are too few, an index is -1."""

    indices: NDArray[np.int32]
    similarities: Floats


def _principal_directions(sample: Floats) -> Floats:
    """By a few steps of subspace iteration, which are enough to compare distances."""
    basis = np.random.default_rng(0).standard_normal((sample.shape[1], _COMPONENTS), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    return basis


class NeighbourIndex:
    def __init__(self, features: Floats) -> None:
        """`features` are centred, with a mean square of about 1."""
        self._turn = None
        if len(features) > _FEW and features.shape[1] > _COMPONENTS:
            self._turn = _principal_directions(features[:: len(features) // _FEW])
        self._points = self._directions(features)
        self._clusters: Any = None
        if len(features) > MOST_EXACT:
            import faiss  # Only large sets need it.

            width, count = self._points.shape[1], len(features) // _CLUSTER_SIZE
            self._clusters = faiss.index_factory(
                width, f"IVF{count},Flat", faiss.METRIC_INNER_PRODUCT
            )
            self._clusters.cp.max_points_per_centroid, self._clusters.nprobe = 50, _SEARCHED
            self._clusters.train(self._points)
            self._clusters.add(self._points)

    def _directions(self, features: Floats) -> Floats:
        # With few features, the angle alone would join a near sample and a far one.
        points = features if self._turn is None else features @ self._turn
        points = np.pad(points, ((0, 0), (0, 1)), constant_values=2)
        points /= np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
        return points

    def nearest(self, features: Floats, count: int) -> Neighbours:
        """For samples that are not in the index."""
        return self._search(self._directions(features), count)

    def among_themselves(self, count: int) -> Neighbours:
        found = self._search(self._points, count + 1)
        own = found.indices == np.arange(len(self._points))[:, None]
        own[~own.any(1), -1] = True  # A sample with many copies may not be among its nearest.
        shape = len(own), -1
        return Neighbours(
            found.indices[~own].reshape(shape), found.similarities[~own].reshape(shape)
        )

    def _search(self, points: Floats, count: int) -> Neighbours:
        shape = len(points), min(count, len(self._points))
        found = Neighbours(np.empty(shape, np.int32), np.empty(shape, np.float32))
        step = _ROWS_AT_ONCE if self._clusters else _PAIRS_AT_ONCE // len(self._points)
        for part in (slice(start, start + step) for start in range(0, len(points), step)):
            if self._clusters:
                nearest = self._clusters.search(points[part], shape[1])
            else:
                products = torch.from_numpy(points[part] @ self._points.T)
                nearest = [each.numpy() for each in products.topk(shape[1])]
            found.similarities[part], found.indices[part] = nearest[0].clip(-1, 1), nearest[1]
        return found
