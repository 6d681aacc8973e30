"""Counting a text's n-grams. An exported model gets a copy of this file, so it stands alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MOST_CHARACTERS = 5000
# Words, and characters, each hash into this many buckets.
BUCKETS = 2**20


def ngram_counts(texts: Sequence[str]) -> Any:
    """A sparse row for each text: words and pairs of them, then runs of 1 to 4 characters."""
    from scipy import sparse  # Both are slow to import.
    from sklearn.feature_extraction.text import HashingVectorizer

    cut = pc.utf8_slice_codeunits(pa.array(texts, pa.large_string()), 0, MOST_CHARACTERS)
    plain = pc.utf8_lower(pc.utf8_normalize(cut, "NFKC"))
    # Python's \w would part a word at each of its vowel signs or tone marks.
    spaced = pc.replace_substring_regex(plain, r"([^\pL\pM\pN\s])", r" \1 ")
    shared = {"n_features": BUCKETS, "alternate_sign": False, "norm": None, "lowercase": False}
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
