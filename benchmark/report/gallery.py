"""The page on which an audit's suspects are reviewed. It holds all that it shows."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from ..data.collection import Collection
from ..data.dataset import Integers
from ..data.images.pixels import Resizing, content_of, decode
from ..data.tables.text_columns import joined_texts
from ..utils.files import escape_formula
from ..utils.hashing import array_digest
from .templating import render

# Every flagged sample is on the page. Of each other kind, there are at most this many.
_MOST_OF_A_KIND = 5000
_EXAMPLES, _MOST_COLUMNS, _MOST_CLASSES_DRAWN = 4, 30, 100
# The page is kept to about this many characters of text, or pixels, by showing less of each sample.
_CHARACTERS, _PIXELS = 40_000_000, 120_000_000


def gallery(
    samples: Collection,
    pixels: NDArray[Any] | None,
    table: pd.DataFrame,
    drawn: Integers,
    transition: pd.DataFrame,
    remarks: list[str],
    duplicates: pd.DataFrame | None,
    outliers: pd.DataFrame | None,
) -> str:
    """`table` is suspects.csv in the order of the data, and `drawn` the random sample."""
    ranked = table.sort_values("score", ascending=False, kind="stable")
    sets = {} if duplicates is None else _training_sets(duplicates)
    lists: dict[str, Sequence[int]] = {
        "flagged": ranked.index[ranked["flagged"]].tolist(),
        "review": ranked.index[ranked["review"] & ~ranked["flagged"]].tolist()[:_MOST_OF_A_KIND],
        "duplicate": [*sets],
        "outlier": [] if outliers is None else outliers["row"].tolist()[:_MOST_OF_A_KIND],
        "sample": drawn.tolist(),
    }
    trusted = ranked[~ranked["review"]].groupby("label").tail(_EXAMPLES)
    rows = np.unique(np.concatenate([*lists.values(), trusted.index])).astype(np.int64)
    shown, classes = table.iloc[rows], pd.Index(transition.index)
    data = {
        # Decisions are stored under this, so that they never land on other data.
        "key": array_digest(pd.util.hash_pandas_object(table[["fingerprint", "label"]]).to_numpy()),
        "classes": classes.tolist(),
        "cells": [*map(escape_formula, classes)],
        "rows": rows.tolist(),
        "ids": [escape_formula(str(each)) for each in shown["id"]],
        "labels": classes.get_indexer(pd.Index(shown["label"])).tolist(),
        "suggested": classes.get_indexer(pd.Index(shown["suggested_label"])).tolist(),
        "scores": shown["score"].round(4).tolist(),
        "fingerprints": shown["fingerprint"].tolist(),
        "lists": {name: np.searchsorted(rows, each).tolist() for name, each in lists.items()},
        "sets": {int(np.searchsorted(rows, row)): about for row, about in sets.items()},
        "trusted": np.searchsorted(rows, trusted.index).tolist(),
        **_contents(samples, pixels, rows),
    }
    drawable = transition if len(transition) <= _MOST_CLASSES_DRAWN else None
    return render(
        "gallery.html", name=samples.name, data=data, remarks=remarks, transition=drawable
    )


def _training_sets(duplicates: pd.DataFrame) -> dict[int, list[Any]]:
    """By row: its set, and what is to be said of it. Sets that need a decision come first."""
    own = duplicates[duplicates["part"] == "train"]
    own = own.sort_values(["conflict", "in_test"], ascending=False, kind="stable")[:_MOST_OF_A_KIND]
    facts = own[["set", "kind", "conflict", "in_test"]].to_dict("split")["data"]
    return dict(zip(own["row"].tolist(), facts, strict=True))


def _contents(samples: Collection, pixels: NDArray[Any] | None, rows: Integers) -> dict[str, Any]:
    inputs = samples.inputs
    if not isinstance(inputs, pd.DataFrame):
        side = int(np.clip(np.sqrt(_PIXELS / len(rows)), 32, 192))
        return {
            "pictures": [_picture((inputs if pixels is None else pixels)[e], side) for e in rows]
        }
    shown, texts = inputs.iloc[rows], [*samples.columns.text]
    room = _CHARACTERS // len(rows)
    columns = [*shown.columns.drop(texts)][: min(_MOST_COLUMNS, max(4, room // 20))]
    cells = shown[columns].astype("string[pyarrow]").fillna("").to_numpy(object)
    found = {"columns": columns, "values": [[each[:40] for each in row] for row in cells]}
    if texts:
        found["texts"] = joined_texts(shown, texts).str.slice(0, min(5000, max(200, room))).tolist()
    return found


def _picture(pixels: Any, side: int) -> str:
    if isinstance(pixels, str | bytes):
        try:
            pixels = decode(content_of(pixels), Resizing(side, side, crop="border"))
        except Exception:  # With the user's own probabilities, no image was read before.
            return ""
    if pixels.dtype != np.uint8:
        pixels = (255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)).astype(np.uint8)
    image = Image.fromarray(np.array(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]))
    image.thumbnail((side, side))
    image.save(file := io.BytesIO(), "JPEG", quality=85, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
