"""Duplicates, outliers and the neighbours that find them."""

import numpy as np
import pytest

from dat_bench.auditing import neighbours
from dat_bench.auditing.features import centred
from dat_bench.auditing.sample_issues import find_duplicates, find_outliers


def points(count, width):
    return np.random.default_rng(0).normal(size=(count, width))


def test_duplicates_with_their_conflicts_and_test_copies():
    train, labels = points(300, 20), np.zeros(300, int)
    train[1], train[3], labels[3] = train[0], train[2] + 0.05, 1
    test = np.vstack([train[4] + 0.05, -train[5:9], -train[5]])
    assert find_duplicates(train, labels, test).to_numpy().tolist() == [
        [0, "train", 0, "exact", False, False],
        [0, "train", 1, "exact", False, False],
        [1, "train", 2, "near", True, False],
        [1, "train", 3, "near", True, False],
        [2, "train", 4, "near", False, True],
        [2, "test", 0, "near", False, True],
    ]


@pytest.mark.parametrize("width", [1, 2, 5, 50])
def test_chance_makes_few_duplicates_and_outliers(width):
    assert len(find_duplicates(points(2000, width))) <= 10
    assert len(find_outliers(points(2000, width))) <= 10 + 90 / width


@pytest.mark.parametrize("width", [3, 200])
def test_far_samples_are_outliers(width):
    features = points(3000, width)
    features[7] *= 12
    features[9, 0] = 25
    assert {*find_outliers(features)["row"][:2]} == {7, 9}


def test_faiss_finds_most_of_the_exact_neighbours(monkeypatch):
    features = centred(points(6000, 6))
    exact = neighbours.NeighbourIndex(features).among_themselves(5).indices
    assert not (exact == np.arange(6000)[:, None]).any()
    monkeypatch.setattr(neighbours, "MOST_EXACT", 1000)
    assert (neighbours.NeighbourIndex(features).among_themselves(5).indices == exact).mean() > 0.95
