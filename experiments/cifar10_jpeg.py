"""A plugin data set: CIFAR-10 as JPEG files, listed in train.csv and test.csv.

The images are lossy, so results on them are not comparable with published CIFAR-10 figures.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from dat_bench import Dataset, register_dataset
from dat_bench.data.class_maps import CIFAR10


def _images(folder: Path, table: pd.DataFrame) -> np.ndarray:
    return np.stack([np.asarray(Image.open(folder / path)) for path in table["path"]])


@register_dataset("cifar10-jpeg", recipe="cifar")
def read(data_dir: Path) -> Dataset:
    """CIFAR-10 (JPEG copy)"""
    folder = data_dir / "cifar10-jpeg"
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    # CIFAR-10 numbers its classes in alphabetical order.
    true, tested = (
        pd.factorize(each, sort=True)[0] for each in (train["true_label"], test["label"])
    )
    return Dataset(_images(folder, train), true, _images(folder, test), tested, True, CIFAR10)
