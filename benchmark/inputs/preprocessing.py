"""What turns the user's samples into stored inputs. A saved model carries it."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from dat_bench.errors import UsageError
from dat_bench.hashing import array_digest
from dat_bench.inputs.cache import Inputs
from dat_bench.inputs.collection import Collection, some
from dat_bench.inputs.features import Feature, encode, later_values
from dat_bench.inputs.formats import Format
from dat_bench.inputs.images import decoded
from dat_bench.inputs.pixels import Framing


class Preprocessing(BaseModel, frozen=True):
    # For a table.
    features: list[Feature] | None = None
    # For images.
    framing: Framing | None = None
    dtype: Literal["uint8", "float32"] = "float32"

    @classmethod
    def of_array(cls, array: np.ndarray) -> "Preprocessing":
        """For inputs that are used as they are."""
        if array.ndim == 2:
            columns = (f"x{at}" for at in range(array.shape[1]))
            plain = Format(kind="number", mark=".")
            return cls(features=[Feature(column=c, format=plain, reach=None) for c in columns])
        dtype: Literal["uint8", "float32"] = "uint8" if array.dtype == np.uint8 else "float32"
        return cls(framing=Framing(*array.shape[1:4]), dtype=dtype)

    def describe(self) -> str:
        if framing := self.framing:
            window = framing.window and ", with 16-bit values from {} to {}".format(*framing.window)
            return f"Images: {framing.width}x{framing.height}x{framing.channels}{window or ''}."
        kinds: dict[str, list[str]] = {}
        for each in self.features or ():
            kind = "categories" if each.levels is not None else f"{each.format.kind or 'number'}s"
            kinds.setdefault(kind, []).append(each.column)
        return f"Features: {'; '.join(f'{some(e)} ({kind})' for kind, e in kinds.items())}."

    def values(self, samples: Collection) -> pd.DataFrame | Inputs:
        """A table's columns as they are read, or images as they are stored."""
        if self.framing:
            return self._images(samples, self.framing)
        formats = {e.column: e.format if e.levels is None else None for e in self.features or ()}
        return later_values(formats, samples)

    def stored(self, values: pd.DataFrame | Inputs, name: str) -> Inputs:
        if isinstance(values, Inputs):
            return values
        array = encode(self.features or [], values, name)
        return Inputs(array, array_digest(array))

    def _images(self, samples: Collection, framing: Framing) -> Inputs:
        given = samples.inputs
        if isinstance(given, pd.DataFrame):
            raise UsageError(f"{samples.name} holds a table, but training had images.")
        shape = (framing.height, framing.width, framing.channels)
        if isinstance(given, list) and self.dtype == "uint8" and framing.channels in (1, 3):
            return decoded(given, framing, samples.where)
        if isinstance(given, list) or (given.shape[1:], given.dtype.name) != (shape, self.dtype):
            raise UsageError(
                f"The images of {samples.name} must be {self.dtype} arrays shaped {shape}, as in "
                "training."
            )
        return Inputs(given, array_digest(given))
