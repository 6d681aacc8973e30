from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from torch import nn

from dat_bench import Dataset, register_backbone, register_dataset, register_noise


@register_dataset("cancer", recipe="digits")
def cancer(data_dir: Path) -> Dataset:
    """569 tumours, 30 measurements each"""
    inputs, labels = load_breast_cancer(return_X_y=True)
    train, test, y_train, y_test = train_test_split(np.log1p(inputs), labels, random_state=0)
    return Dataset(train, y_train, test, y_test, labels_are_true=True)


@register_noise("to-zero")
def to_zero(dataset: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """to the first class"""
    true = dataset.train_labels
    return np.where(rng.random(len(true)) < rate, 0, true)


@register_backbone("narrow", features=16)
def narrow(shape: tuple[int, ...]) -> nn.Module:
    """one layer of 16 units"""
    return nn.Sequential(nn.Flatten(), nn.Linear(int(np.prod(shape)), 16), nn.Tanh())
