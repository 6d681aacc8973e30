"""Pretrained text encoders: their tokenizers, their word embeddings and the layers above them.

A text reaches the layers as one flat vector of word embeddings. So a method can mix two texts as
it mixes two images, and the other columns of a table can stand at the vector's end.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor, nn

from . import hub

# Attention's cost grows with the square of this. It is also the default encoder's own limit.
MOST_TOKENS = 256
# Tokenizing the rest of a very long text would be wasted.
CHARACTERS_PER_TOKEN = 20
_TEXTS_AT_ONCE = 4096
# Fills up a row of token numbers.
PADDING = -1


class TextArchitecture(BaseModel, frozen=True):
    """All but the weights: enough to build the encoder with no download."""

    config: dict[str, Any]
    # As the `tokenizers` library writes it.
    tokenizer: str
    # A text is cut after this many tokens.
    limit: int
    pooling: Literal["mean", "first"]
    vocabulary: int
    # The widths of a word embedding, and of the encoder's result.
    width: int
    features: int
    # How many values of other columns follow a text's.
    columns: int = 0

    @property
    def values(self) -> int:
        return self.limit * self.width

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = hub.imported("tokenizers").Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.limit)
        return tokenizer

    def tokens(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of token numbers for each text, padded to the longest."""
        cut = [each[: CHARACTERS_PER_TOKEN * self.limit] for each in texts]
        rows = np.full((len(cut), self.limit), PADDING, np.float32)
        for start in range(0, len(cut), _TEXTS_AT_ONCE):
            found = self._tokenizer.encode_batch_fast(cut[start : start + _TEXTS_AT_ONCE])
            for row, each in enumerate(found, start):
                rows[row, : len(each)] = each.ids
        return rows[:, : max(1, (rows != PADDING).any(0).sum())].copy()

    def rows(self, texts: Sequence[str], columns: NDArray[np.float32]) -> NDArray[np.float32]:
        """What is stored for fine-tuning: each text's tokens, and then the other columns."""
        return np.concatenate([self.tokens(texts), columns], 1)

    def build(self, shape: tuple[int, ...] = (), model: nn.Module | None = None) -> nn.Module:
        return _Layers(self, model or _without_words(hub.model_from(self.config)))

    def words(self) -> WordEmbeddings:
        return WordEmbeddings(torch.zeros(self.vocabulary, self.width), self.columns)


class WordEmbeddings(nn.Module):
    """Token numbers to their embeddings, each followed by a 1. Padding becomes zeros."""

    table: Tensor

    def __init__(self, table: Tensor, columns: int = 0) -> None:
        super().__init__()
        self.register_buffer("table", table)
        self.columns = columns

    def parts(self, stored: Tensor) -> tuple[Tensor, ...]:
        """The token numbers, and the values of the other columns."""
        return _parted(stored, self.columns)

    def forward(self, stored: Tensor) -> Tensor:
        tokens, columns = self.parts(stored)
        embedded = F.pad(F.embedding(tokens.long().clamp(min=0), self.table), (0, 1), value=1)
        return torch.cat([embedded.mul_((tokens != PADDING)[..., None]).flatten(1), columns], 1)


class _Layers(nn.Module):
    def __init__(self, architecture: TextArchitecture, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self._width, self._pooling = architecture.width, architecture.pooling
        self._columns = architecture.columns

    def forward(self, inputs: Tensor) -> Tensor:
        words, columns = _parted(inputs, self._columns)
        words = words.unflatten(1, (-1, self._width + 1))
        # A GPU would have to stop to tell the length, and an exported graph cannot.
        if words.device.type == "cpu" and not torch.compiler.is_exporting():
            words = words[
                :, : int((words[..., -1].any(0) * torch.arange(words.shape[1])).max()) + 1
            ]
        # A weight is below 1 where only one of two mixed texts has a token.
        embedded, weights = words[..., :-1], words[..., -1:].float()
        hidden = self.model(inputs_embeds=embedded, attention_mask=weights[..., 0] > 0)[0]
        mean = (hidden * weights).sum(1) / weights.sum(1).clamp(min=1e-6)
        return torch.cat([mean if self._pooling == "mean" else hidden[:, 0], columns], 1)


def _parted(rows: Tensor, columns: int) -> tuple[Tensor, ...]:
    return (rows[:, :-columns], rows[:, -columns:]) if columns else (rows, rows[:, :0])


def _without_words(model: Any) -> Any:
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    model.set_input_embeddings(None)
    return model


def hub_text_model(name: str, model: Any) -> tuple[TextArchitecture, nn.Module, WordEmbeddings]:
    """A sentence-transformers model says how it pools and where it cuts. Others take the mean."""
    tokenizer, config = hub.load("AutoTokenizer", name, ("tokenizer.json",)), hub.config_of(model)
    modules = hub.json_file(name, "modules.json") or []
    folders = [each["path"] for each in modules if each["type"].endswith("Pooling")]
    pooling = hub.json_file(name, f"{folders[0]}/config.json") if folders else {}
    own = (hub.json_file(name, "sentence_bert_config.json") if modules else None) or {}
    limits = [MOST_TOKENS, tokenizer.model_max_length, own.get("max_seq_length")]
    embeddings = model.get_input_embeddings()
    table = embeddings(torch.arange(len(embeddings.weight)))
    by_first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
    architecture = TextArchitecture(
        config=config,
        tokenizer=tokenizer.backend_tokenizer.to_str(),
        limit=min(filter(None, [*limits, config.get("max_position_embeddings")])),
        pooling="first" if by_first else "mean",
        vocabulary=len(table),
        width=table.shape[1],
        features=model.config.hidden_size,
    )
    return architecture, _without_words(model), WordEmbeddings(table)
