"""The crowd labels of CIFAR-10N and CIFAR-100N (Wei et al., 2022; CC BY-NC 4.0)."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from ..utils.errors import UsageError
from .dataset import Dataset
from .downloads import checked_file
from .noise import Noise

ADDRESS = (
    "https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/"
    "49df7d8a69e355470c77c1c2f2424916325a394b/data"
)
CHECKSUMS = {
    "CIFAR-10_human.pt": "873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310",
    "CIFAR-100_human.pt": "bd2d80409754d420292d622e15e25248ba21e37d27429efac49c8da723f44394",
}
# The number of classes, and the key in that file.
LABEL_SETS = {
    "aggregate": (10, "aggre_label"),
    "random1": (10, "random_label1"),
    "random2": (10, "random_label2"),
    "random3": (10, "random_label3"),
    "worst": (10, "worse_label"),
    "fine": (100, "noisy_label"),
}


def crowd_noise(label_set: str, dataset: Dataset, root: Path) -> Noise:
    classes, key = LABEL_SETS[label_set]
    misfit = UsageError(
        f"Noise human:{label_set} labels the CIFAR-{classes} training set in torchvision's "
        f"order, and the labels of {dataset.name} do not match it one by one."
    )
    if dataset.num_classes != classes:
        raise misfit
    name = f"CIFAR-{classes}_human.pt"
    labels = _arrays(checked_file(root / name, f"{ADDRESS}/{name}", CHECKSUMS[name]))
    if not np.array_equal(labels["clean_label"], dataset.truth):
        raise misfit
    given = labels[key].astype(np.uint8)  # Each job carries a copy.
    rate = float(np.mean(given != dataset.truth))
    return Noise(f"human:{label_set}", rate, lambda *_: given)


def _arrays(content: bytes) -> dict[str, Any]:
    """The file is a pickle. Only the pieces that rebuild a NumPy array may load."""
    import torch

    rebuild = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [np.ndarray, np.dtype, type(np.dtype(np.int64))]
    allowed += [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    with torch.serialization.safe_globals(allowed):
        return torch.load(io.BytesIO(content), weights_only=True)
