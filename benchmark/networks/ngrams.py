"""Texts as dense vectors with no download: TF-IDF of word and character n-grams, then an SVD."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
import torch.nn.functional as F
from torch import Tensor, nn

MOST_CHARACTERS = 5000
# The vocabulary and the SVD are fitted on a sample of at most this many texts and characters.
_FITTED_TEXTS, _FITTED_CHARACTERS = 50_000, 4_000_000
# Words, and characters, each hash into this many buckets. The commonest buckets are kept.
_BUCKETS, _MOST_KEPT = 2**20, 2**15


def dimensions_for(samples: int) -> int:
    """Many texts get shorter vectors, to keep a million of them within a gigabyte."""
    return 512 if samples <= 200_000 else 256


def _counts(texts: Sequence[str]) -> Any:
    """A sparse row for each text: words and pairs of them, then runs of 1 to 4 characters."""
    from scipy import sparse  # Both are slow to import.
    from sklearn.feature_extraction.text import HashingVectorizer

    cut = pc.utf8_slice_codeunits(pa.array(texts, pa.large_string()), 0, MOST_CHARACTERS)
    plain = pc.utf8_lower(pc.utf8_normalize(cut, "NFKC"))
    # Python's \w would part a word at each of its vowel signs or tone marks.
    spaced = pc.replace_substring_regex(plain, r"([^\pL\pM\pN\s])", r" \1 ")
    shared = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "lowercase": False}
    words = HashingVectorizer(
        tokenizer=str.split, token_pattern=None, ngram_range=(1, 2), dtype=np.float32, **shared
    ).transform(spaced.to_pylist())
    # Character n-grams stay within a word, so they are counted once for each distinct word.
    split = pc.utf8_split_whitespace(spaced)
    distinct = split.flatten().dictionary_encode()
    uses = np.ones(len(distinct), np.float32), distinct.indices, split.offsets
    uses = sparse.csr_array(tuple(map(np.array, uses)), (len(texts), len(distinct.dictionary) + 1))
    runs = HashingVectorizer(analyzer="char_wb", ngram_range=(1, 4), dtype=np.float32, **shared)
    characters = uses @ runs.transform([*distinct.dictionary.to_pylist(), ""])
    return sparse.csr_array(sparse.hstack([words, characters], "csr"))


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
    def fit(cls, texts: Any, dimensions: int) -> "Ngrams":
        """`texts` is a pandas series. No label is used."""
        sample = texts.sample(min(len(texts), _FITTED_TEXTS), random_state=0)
        lengths = sample.str.len().clip(upper=MOST_CHARACTERS).cumsum()
        counts = _counts(sample[lengths <= _FITTED_CHARACTERS].tolist())
        found = np.bincount(counts.indices, minlength=2 * _BUCKETS)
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
        parts = 2 * rows + (self.buckets.numpy() >= _BUCKETS)[kept.indices]
        kept.data /= np.sqrt(2 * np.bincount(parts, kept.data**2)).astype(np.float32)[parts]
        return kept

    def forward(self, texts: Sequence[str]) -> Tensor:
        return _product(self._weighted(_counts(texts)), self.components.float())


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
