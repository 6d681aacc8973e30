import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dat_bench import UsageError
from dat_bench.data import class_maps
from dat_bench.data.dataset import Dataset
from dat_bench.data.noise import NOISE_TYPES, Noise, parse_noise

rates = st.integers(0, 1000).map(lambda each: each / 1000)


def labelled(classes=10, each=2000, class_map=class_maps.CIFAR10):
    labels = np.tile(np.arange(classes), each)
    return Dataset("x", labels[:, None], labels, labels[:1, None], labels[:1], classes, class_map)


def realised(noise, dataset, seed=0):
    counts = np.zeros((dataset.num_classes,) * 2)
    np.add.at(counts, (dataset.train_labels, noise.corrupt(dataset, seed)), 1)
    return counts / counts.sum(1, keepdims=True)


@given(st.sampled_from(list(NOISE_TYPES)), rates, st.integers(2, 12), st.integers(0, 99))
def test_draws_follow_the_transition_matrix(kind, rate, classes, seed):
    dataset, noise = labelled(classes, class_map={0: 1}), Noise(kind, rate)
    expected, drawn = noise.transition(dataset), realised(noise, dataset, seed)
    np.testing.assert_allclose(expected.sum(1), 1)
    np.testing.assert_allclose(drawn, expected, atol=0.05)
    assert not drawn[expected == 0].any()
    assert noise.expected_rate(dataset) == pytest.approx(1 - drawn.diagonal().mean(), abs=0.03)


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        ("sym", [0.2, 0.2, 0.6]),
        ("uniform", [0.4 / 3, 0.4 / 3, 0.6 + 0.4 / 3]),
        ("pair", [0.4, 0, 0.6]),
    ],
)
def test_definitions(kind, row):
    np.testing.assert_allclose(Noise(kind, 0.4).transition(labelled(3))[2], row)


def test_cats_relabelled_as_dogs_do_not_flip_back():
    dataset = labelled(each=20_000)
    drawn = realised(Noise("asym", 0.4), dataset)
    for source, target in [(9, 1), (2, 0), (4, 7), (3, 5), (5, 3)]:
        assert drawn[source, target] == pytest.approx(0.4, abs=0.015)
    assert Noise("asym", 0.4).expected_rate(dataset) == pytest.approx(0.2)


def test_cifar100_flips_stay_in_their_superclass_unlike_the_usual_blocks():
    superclass = {c: at for at, group in enumerate(class_maps.CIFAR100_SUPERCLASSES) for c in group}
    assert sorted(superclass) == list(range(100))
    dataset = labelled(100, 1, class_maps.CIFAR100)
    for kind, staying in [("asym", 100), ("asym-blocks", 6)]:
        targets = Noise(kind, 1).corrupt(dataset, 0)
        assert (targets != np.arange(100)).all()
        assert sum(superclass[a] == superclass[b] for a, b in enumerate(targets)) == staying


def test_flips_follow_the_seed_grow_with_the_rate_and_leave_the_truth_alone():
    dataset = labelled()
    true = dataset.train_labels.copy()
    low, again, other = (Noise("sym", 0.2).corrupt(dataset, seed) for seed in (0, 0, 1))
    assert (low == again).all()
    assert (low != other).any()
    assert (Noise("sym", 0.5).corrupt(dataset, 0) == low)[low != true].all()
    assert (dataset.train_labels == true).all()


@given(st.sampled_from(["sym", "pair", "asym-blocks"]), st.lists(rates, min_size=1, unique=True))
def test_what_is_printed_parses_back(kind, values):
    noises = [Noise(kind, each) for each in values]
    assert parse_noise(map(str, noises)) == noises
    assert parse_noise([f" {kind.upper()} : {' , '.join(map(str, values))}"]) == noises


@given(st.text("symclean:,.%-+019e ", max_size=12))
def test_any_text_parses_or_is_refused_clearly(text):
    try:
        noises = parse_noise([text])
    except UsageError:
        return
    assert noises
    assert all(0 <= each.rate <= 1 for each in noises)


def test_types_mix_and_repeats_collapse():
    found = parse_noise(["clean,sym:20%,0.2,pair:.45", "clean"])
    assert found == [Noise("clean"), Noise("sym", 0.2), Noise("pair", 0.45)]
