"""Turns texts into the inputs of a model from `dat-bench export`. It needs no dat-bench.

session = onnxruntime.InferenceSession("model.onnx")
[probabilities] = session.run(None, TextInputs(session)(["A text.", "Another."]))
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..networks.ngram_counts import ngram_counts


class TextInputs:
    def __init__(self, session: Any) -> None:
        stored = session.get_modelmeta().custom_metadata_map
        self._about = {name: json.loads(value) for name, value in stored.items()}
        if "tokenizer" in self._about:
            from tokenizers import Tokenizer

            self._tokenizer = Tokenizer.from_str(self._about["tokenizer"])
            self._tokenizer.enable_truncation(self._about["limits"]["tokens"])
            self._tokenizer.enable_padding()

    def __call__(self, texts: Sequence[str]) -> dict[str, Any]:
        """For a few hundred texts at a time. Join several columns of text with line breaks."""
        texts, inputs = [each.strip().replace("\r\n", "\n") for each in texts], {}
        if "tokenizer" in self._about:
            longest = self._about["limits"]["characters"]
            found = self._tokenizer.encode_batch([each[:longest] for each in texts])
            inputs["tokens"] = np.array(
                [np.where(e.attention_mask, e.ids, -1) for e in found], np.int64
            )
        if "buckets" in self._about:
            inputs["ngrams"] = ngram_counts(texts)[:, self._about["buckets"]].toarray()
        return inputs
