"""What turns the user's samples into stored inputs. A saved model carries it."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from ..utils.errors import UsageError
from ..utils.hashing import array_digest, digest
from .cache import Inputs, texts_digest
from .collection import Collection, short_list
from .images.decoding import decoded
from .images.pixels import Resizing
from .tables.column_formats import Format
from .tables.encoding import Feature, encode, read_as_in_training, spelled_columns
from .tables.text_columns import joined_texts


class Preprocessing(BaseModel, frozen=True, populate_by_name=True):
    # For a table.
    features: list[Feature] | None = None
    # For text, the columns that hold it. `features` are then the others.
    texts: tuple[str, ...] = ()
    # For images. The alias is its name in a model file.
    resizing: Resizing | None = Field(
        default=None, validation_alias="framing", serialization_alias="framing"
    )
    dtype: Literal["uint8", "float32"] = "float32"

    @classmethod
    def of_array(cls, array: np.ndarray) -> Preprocessing:
        """The preprocessing that leaves such an array as it is."""
        if array.ndim == 2:
            columns = (f"x{at}" for at in range(array.shape[1]))
            plain = Format(kind="number", mark=".")
            return cls(features=[Feature(column=c, format=plain, reach=None) for c in columns])
        dtype: Literal["uint8", "float32"] = "uint8" if array.dtype == np.uint8 else "float32"
        return cls(resizing=Resizing(*array.shape[1:4]), dtype=dtype)

    def describe(self) -> str:
        if resizing := self.resizing:
            window = resizing.window and ", with 16-bit values from {} to {}".format(
                *resizing.window
            )
            return f"Images: {resizing.width}x{resizing.height}x{resizing.channels}{window or ''}."
        kinds = {"text": [*self.texts]} if self.texts else {}
        for each in self.features or ():
            kind = "categories" if each.levels is not None else f"{each.format.kind or 'number'}s"
            kinds.setdefault(kind, []).append(each.column)
        return f"Features: {'; '.join(f'{short_list(e)} ({kind})' for kind, e in kinds.items())}."

    def values(self, samples: Collection) -> pd.DataFrame | Inputs:
        """A table's columns as they are read, or images as they are stored."""
        if self.resizing:
            return self._images(samples, self.resizing)
        formats = {e.column: e.format if e.levels is None else None for e in self.features or ()}
        return read_as_in_training(formats, samples)

    def stored(self, values: pd.DataFrame | Inputs, samples: Collection) -> Inputs:
        """`values` are those of the `samples`."""
        if isinstance(values, Inputs):
            return values
        array = encode(self.features or [], values, samples.name)
        if not self.texts:
            return Inputs(array, array_digest(array))
        texts = self.texts_of(samples)
        return Inputs(array, digest([array_digest(array), texts_digest(texts)]), texts=texts)

    def texts_of(self, samples: Collection) -> pd.Series[str]:
        return joined_texts(samples.table, [*spelled_columns(self.texts, samples).values()])

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.texts, *(each.column for each in self.features or ()))

    def _images(self, samples: Collection, resizing: Resizing) -> Inputs:
        given = samples.inputs
        if isinstance(given, pd.DataFrame):
            raise UsageError(f"{samples.name} holds a table, but training had images.")
        shape = (resizing.height, resizing.width, resizing.channels)
        if isinstance(given, list) and self.dtype == "uint8" and resizing.channels in (1, 3):
            return decoded(given, resizing, samples.where)
        if isinstance(given, list) or (given.shape[1:], given.dtype.name) != (shape, self.dtype):
            raise UsageError(
                f"The images of {samples.name} must be {self.dtype} arrays shaped {shape}, as in "
                "training."
            )
        return Inputs(given, array_digest(given))
