"""The columns of a table that hold prose, and the one text that they make for each sample."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from ...utils.errors import plain_name
from .cells import MISSING
from .encoding import MOST_LEVELS
from .image_columns import FILE_COLUMN

_TEXT_NAME = (
    r".*(text|sentence|review|comment|tweet|message|description|headline|title|question|query"
    r"|abstract|summary|body|content|document|utterance|prompt|premise|hypothesis)s?\d?|post|sms"
)
_PATH = r"[^:]*[/\\]\S+"
_SAMPLED = 1000
_FEWEST_DISTINCT, _LEAST_FILLED = 20, 0.2
# The median count of words. Names and addresses have fewer than the first.
_WORDS_OF_PROSE, _WORDS_IF_EXPECTED = 6, 2
# Thai, Lao, Myanmar, Khmer, Japanese and Chinese are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def prose_columns(frame: pd.DataFrame, candidates: Iterable[str]) -> tuple[str, ...]:
    """The shortest come first, so that a title survives where a long text is cut."""
    names = [*candidates]
    sample = frame.iloc[:: len(frame) // _SAMPLED + 1]
    words = {}
    for name in (each for each in names if not pd.api.types.is_numeric_dtype(sample[each])):
        texts = _cleaned(sample[name])
        texts = texts[texts != ""]
        if len(texts) <= _LEAST_FILLED * len(sample):
            continue
        if re.fullmatch(FILE_COLUMN, plain_name(name)) or texts.str.fullmatch(_PATH).all():
            continue
        distinct, count = texts.nunique(), texts.map(_count_words).median()
        expected = len(names) == 1 or re.fullmatch(_TEXT_NAME, plain_name(name))
        long = count >= _WORDS_OF_PROSE
        # A column with few values is a set of categories, however long they are.
        varied = 2 * distinct > len(texts) or distinct > MOST_LEVELS
        varied = varied or bool(expected and long and distinct >= _FEWEST_DISTINCT)
        if varied and (long or (expected and count >= _WORDS_IF_EXPECTED)):
            words[name] = count
    return tuple(sorted(words, key=words.__getitem__))


def _count_words(text: str) -> float:
    spaced, unspaced = _UNSPACED.subn(" ", text[:1000])
    return unspaced / 2 + sum(any(map(str.isalpha, each)) for each in spaced.split())


def _cleaned(column: pd.Series[Any]) -> pd.Series[str]:
    text = column.astype("string[pyarrow]").fillna("").str.strip().str.replace("\r\n", "\n")
    return text.mask(text.str.slice(0, 8).str.lower().isin(MISSING), "").reset_index(drop=True)


def joined_texts(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series[str]:
    """The columns' texts, each on a line of its own. A gap such as NA is an empty text."""
    first, *others = (_cleaned(frame[each]) for each in columns)
    for each in others:
        first = (first + "\n" + each).str.strip()
    return first
