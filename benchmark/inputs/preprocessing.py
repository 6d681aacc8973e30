"""What turns the user's samples into stored inputs. A saved model carries it."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from dat_bench.errors import UsageError
from dat_bench.hashing import array_digest
from dat_bench.inputs.cache import Inputs
from dat_bench.inputs.collection import Collection
from dat_bench.inputs.features import Feature, encode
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
            return cls(features=[Feature(column=c, reach=None) for c in columns])
        dtype: Literal["uint8", "float32"] = "uint8" if array.dtype == np.uint8 else "float32"
        return cls(framing=Framing(*array.shape[1:4]), dtype=dtype)

    def apply(self, samples: Collection) -> Inputs:
        given, framing = samples.inputs, self.framing
        if isinstance(given, pd.DataFrame) and self.features is not None:
            array = encode(self.features, given, samples.name, samples.where)
            return Inputs(array, array_digest(array))
        if isinstance(given, pd.DataFrame) or framing is None:
            wanted = "images" if framing else "a table"
            raise UsageError(f"{samples.name} holds {samples.kind}, but training had {wanted}.")
        shape = (framing.height, framing.width, framing.channels)
        if isinstance(given, list) and self.dtype == "uint8" and framing.channels in (1, 3):
            return decoded(given, framing, samples.where)
        if isinstance(given, list) or (given.shape[1:], given.dtype.name) != (shape, self.dtype):
            raise UsageError(
                f"The images of {samples.name} must be {self.dtype} arrays shaped {shape}, as in "
                "training."
            )
        return Inputs(given, array_digest(given))
