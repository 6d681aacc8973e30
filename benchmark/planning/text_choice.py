"""Whether a data set's texts get sentence embeddings, n-grams or both, by held-out given labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ..config.recipe import NGRAMS, Recipe
from ..data.cache import remembered, texts_digest
from ..data.dataset import Integers
from ..data.ridge import LeaveOneOut
from ..data.sources.source import Source
from ..networks.ngrams import Ngrams, dimensions_for
from ..networks.pretrained import pretrained
from ..utils.errors import UsageError
from ..utils.hashing import array_digest, digest
from .extractors import embedded
from .prepared_data import requirements

_SAMPLED = 2000


@dataclass(frozen=True)
class TextChoice:
    # Of the recipe.
    fields: dict[str, Any]
    reason: str


def choose_text_features(source: Source, recipe: Recipe, hold_out: bool) -> TextChoice:
    """It is worked out in float32 on the CPU, so that every machine makes the same choice."""
    try:
        weights = pretrained(recipe.backbone).weights_digest
    except UsageError as error:
        return TextChoice({"backbone": NGRAMS}, f"Text features: n-grams, with no encoder. {error}")
    loaded = source.load(requirements(recipe, hold_out))
    texts: Any = loaded.train.texts
    texts = texts if loaded.train.rows is None else texts.iloc[loaded.train.rows]
    # A copy would predict its original.
    distinct = np.flatnonzero(~texts.duplicated())
    rows = np.sort(np.random.default_rng(0).permutation(distinct)[:_SAMPLED])
    texts, labels = texts.iloc[rows], loaded.dataset.train_labels[rows]
    key = digest(["text choice", texts_digest(texts), array_digest(labels), weights])
    losses = remembered(key, lambda: _log_losses(recipe.backbone, texts, labels))
    choices: dict[str, dict[str, Any]] = {
        "sentence embeddings": {},
        "n-grams": {"backbone": NGRAMS},
        "both": {"ngrams": True},
    }
    best = min(choices, key=lambda each: float(losses[each]))
    used = "sentence embeddings and n-grams" if best == "both" else best
    scores = ", ".join(f"{each} {losses[each]:.3f}" for each in choices)
    reason = f"Text features: {used}, by log loss on held-out given labels ({scores})."
    return TextChoice(choices[best], reason)


def _log_losses(model: str, texts: pd.Series[str], labels: Integers) -> dict[str, NDArray[Any]]:
    embeddings = np.concatenate([*embedded(model, texts, torch.device("cpu"), "fp32")])
    ngrams = Ngrams.fit(texts, dimensions_for(len(texts)))(texts.tolist()).numpy()
    targets = (labels[:, None] == np.unique(labels)).astype(np.float32)
    candidates = {
        "sentence embeddings": embeddings,
        "n-grams": ngrams,
        "both": np.hstack([embeddings, ngrams]),
    }
    return {
        name: np.asarray(-(targets * LeaveOneOut(each).log_probabilities(targets)).sum(1).mean())
        for name, each in candidates.items()
    }
