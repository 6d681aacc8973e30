"""The page of the top suspects, with their pictures inside it."""

import base64
import io
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..data.collection import Collection
from ..data.images.pixels import Resizing, content_of, decode
from .templating import render

MOST_SHOWN = 200
_THUMBNAIL = Resizing(150, 150, crop="border")
_MOST_COLUMNS, _MOST_CLASSES_DRAWN = 12, 100
_MOST_OF_A_CELL, _MOST_TEXT = 40, 600


def gallery(
    samples: Collection,
    suspects: pd.DataFrame,
    transition: pd.DataFrame,
    resizing: Resizing | None,
    **facts: Any,
) -> str:
    """The index of `suspects` is each one's position in `samples`."""
    top, inputs = suspects.head(MOST_SHOWN), samples.inputs
    rows = top.to_dict("records")
    texts = samples.columns.text
    columns = [*texts, *inputs.columns.drop([*texts])] if isinstance(inputs, pd.DataFrame) else []
    columns = columns[:_MOST_COLUMNS]
    for row, position in zip(rows, top.index, strict=True):
        if isinstance(inputs, pd.DataFrame):
            row["cells"] = [
                str(inputs[each].iloc[position])[: _MOST_TEXT if each in texts else _MOST_OF_A_CELL]
                for each in columns
            ]
        else:
            row["picture"] = _picture(inputs[position], resizing.window if resizing else None)
    return render(
        "gallery.html",
        name=samples.name,
        rows=rows,
        columns=columns,
        texts=len(texts),
        count=len(suspects),
        flagged=int(suspects["flagged"].sum()),
        transition=transition if len(transition) <= _MOST_CLASSES_DRAWN else None,
        **facts,
    )


def _picture(pixels: Any, window: tuple[int, int] | None) -> str:
    if isinstance(pixels, str | bytes):
        pixels = decode(content_of(pixels), replace(_THUMBNAIL, window=window))
    if pixels.dtype != np.uint8:
        pixels = (255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)).astype(np.uint8)
    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    scale = _THUMBNAIL.width / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    image.resize(size, Image.Resampling.BOX).save(file := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
