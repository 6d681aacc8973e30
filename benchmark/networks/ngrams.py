"""Texts as dense vectors with no download: TF-IDF of word and character n-grams, then an SVD."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .ngram_counts import BUCKETS, MOST_CHARACTERS, ngram_counts

# The vocabulary and the SVD are fitted on a sample of at most this many texts and characters.
_FITTED_TEXTS, _FITTED_CHARACTERS = 50_000, 4_000_000
# The commonest buckets are kept.
_MOST_KEPT = 2**15


def dimensions_for(samples: int) -> int:
    """Many texts get shorter vectors, to keep a million of them within a gigabyte."""
    return 512 if samples <= 200_000 else 256


class Ngrams(nn.Module):
    """Its buffers are all that a model file needs of it."""

    buckets: Tensor
    idf: Tensor
    components: Tensor

    def __init__(self, buckets: Tensor, idf: Tensor, components: Tensor) -> None:
        super().__init__()
        for name, value in {"buckets": buckets, "idf": idf, "components": components}.items():
            self.register_buffer(name, value)

    @classmethod
    def fit(cls, texts: Any, dimensions: int) -> Ngrams:
        """`texts` is a pandas series. No label is used."""
        sample = texts.sample(min(len(texts), _FITTED_TEXTS), random_state=0)
        lengths = sample.str.len().clip(upper=MOST_CHARACTERS).cumsum()
        counts = ngram_counts(sample[lengths <= _FITTED_CHARACTERS].tolist())
        found = np.bincount(counts.indices, minlength=2 * BUCKETS)
        # What only one text has says nothing of any other.
        kept = max(1, min(_MOST_KEPT, np.count_nonzero(found > 1)))
        buckets = np.sort(np.argsort(-found, kind="stable")[:kept])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + found[buckets]))
        fitted = cls(torch.from_numpy(buckets), torch.from_numpy(idf).float(), torch.empty(0))
        fitted.components = _leading_directions(fitted._weighted(counts), dimensions).half()
        return fitted

    def _weighted(self, counts: Any) -> Any:
        """TF-IDF, with the words and the characters of a text each scaled to one length."""
        kept = counts[:, self.buckets.numpy()]
        kept.data = (1 + np.log(kept.data)) * self.idf.numpy()[kept.indices]
        rows = np.repeat(np.arange(kept.shape[0]), np.diff(kept.indptr))
        parts = 2 * rows + (self.buckets.numpy() >= BUCKETS)[kept.indices]
        kept.data /= np.sqrt(2 * np.bincount(parts, kept.data**2)).astype(np.float32)[parts]
        return kept

    def of_dense(self, counts: Tensor) -> Tensor:
        """As `forward`, from the counts of the kept buckets, in operations that ONNX has."""
        weighted = (counts > 0) * (1 + counts.clamp(min=1).log()) * self.idf
        is_word = self.buckets < BUCKETS
        words, characters = (F.normalize(weighted * each) for each in (is_word, ~is_word))
        return (words + characters) / 2**0.5 @ self.components.float()

    def forward(self, texts: Sequence[str]) -> Tensor:
        return _product(self._weighted(ngram_counts(texts)), self.components.float())


def _product(rows: Any, dense: Tensor) -> Tensor:
    """Sparse times dense, several times as fast as SciPy does it."""
    indices, offsets = (torch.from_numpy(each).long() for each in (rows.indices, rows.indptr[:-1]))
    weights = torch.from_numpy(rows.data)
    return F.embedding_bag(
        indices, dense.contiguous(), offsets, mode="sum", per_sample_weights=weights
    )


def _leading_directions(rows: Any, dimensions: int) -> Tensor:
    """A randomised SVD. Directions that the texts lack are zero."""
    columns = rows.T.tocsr()
    basis = torch.randn(rows.shape[0], dimensions, generator=torch.Generator().manual_seed(0))
    for _ in range(2):
        basis = _orthonormal(_product(rows, _product(columns, basis)))
    return _orthonormal(_product(columns, basis))


def _orthonormal(vectors: Tensor) -> Tensor:
    sizes, turn = torch.linalg.eigh(vectors.double().T @ vectors.double())
    scale = torch.where(sizes > 1e-10 * sizes[-1], sizes.abs().rsqrt(), 0)
    return (vectors @ (turn * scale).float()).flip(1)
