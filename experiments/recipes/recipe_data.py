"""A plugin with the data on which the default recipes are chosen.

Each set is a part of a training set. Its test set is one blank sample, so nothing can be chosen
by test accuracy, and no time goes on scoring it.
"""

import numpy as np
import pandas as pd

from dat_bench import Dataset, noisy_labels, register_dataset
from dat_bench.data.builtin import load_dataset

SAMPLES = 7000


def part(inputs, true, given=None):
    inputs, true = inputs[:SAMPLES], true[:SAMPLES]
    blank = np.zeros_like(inputs[:1]), true[:1]
    if given is None:
        return Dataset(inputs, true, *blank, labels_are_true=True)
    names = tuple(map(str, np.unique(true)))
    return Dataset(inputs, given[:SAMPLES], *blank, true_labels=true, class_names=names)


def images(name, data_dir):
    whole = load_dataset(name, data_dir)
    return whole.train_inputs, whole.train_labels


def standardised(vectors):
    return (vectors - vectors.mean(0)) / vectors.std(0)


@register_dataset("mnist-part")
def mnist(data_dir):
    return part(*images("mnist", data_dir))


@register_dataset("fashion-part")
def fashion(data_dir):
    return part(*images("fashion-mnist", data_dir))


@register_dataset("cifar10-part")
def cifar10(data_dir):
    return part(*images("cifar10", data_dir))


@register_dataset("cifar10-crowd")
def cifar10_crowd(data_dir):
    """With the "worst" labels of CIFAR-10N (Wei et al., 2022)."""
    given = noisy_labels("cifar10", "human:worst", data_dir=data_dir)["label"].to_numpy()
    return part(*images("cifar10", data_dir), given)


@register_dataset("fashion-table")
def fashion_table(data_dir):
    """Each column is the mean of a square of four pixels."""
    pixels, labels = (each[:SAMPLES] for each in images("fashion-mnist", data_dir))
    means = pixels.reshape(-1, 14, 2, 14, 2).mean((2, 4))
    return part(standardised(means.reshape(len(means), -1)), labels)


@register_dataset("ag-news-table")
def ag_news_table(data_dir):
    """NoisyAG-News with its crowd's labels, as 128 components of its TF-IDF matrix."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    table = pd.read_csv(data_dir / "real/ag-news/train.csv", nrows=SAMPLES)
    words = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(table["text"])
    vectors = TruncatedSVD(128, random_state=0).fit_transform(words)
    classes = pd.Index(sorted(table["true_label"].unique()))
    true, given = (classes.get_indexer(table[each]) for each in ("true_label", "label"))
    return part(standardised(vectors), true, given)
