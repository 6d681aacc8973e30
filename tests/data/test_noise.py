import hashlib
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dat_bench import Dataset, UsageError
from dat_bench.conformance.toys import blobs, toy_run, toy_spec
from dat_bench.data import cifar_n, class_maps
from dat_bench.data.builtin import data_folder, load_dataset
from dat_bench.data.labelling import draw_labelling
from dat_bench.data.noise import count_matrix
from dat_bench.data.noise_types import NoiseRequest, parse_noise
from dat_bench.utils.hashing import array_digest

rates = st.integers(0, 1000).map(lambda each: each / 1000)


def labelled(classes=10, each=2000, class_map=class_maps.CIFAR10):
    labels = np.tile(np.arange(classes), each)
    return Dataset(labels[:, None], labels, labels[:1, None], labels[:1], True, class_map)


def noise(text, dataset, folder=Path()):
    [request] = parse_noise([text])
    return request.on(dataset, folder)


def realised(text, dataset, seed=0):
    drawn = noise(text, dataset).corrupt(dataset, seed)
    return count_matrix(dataset.train_labels, drawn, dataset.num_classes)


def told(text, dataset, **changes):
    model, changes = noise(text, dataset), {"val_fraction": 0, "trusted": 0} | changes
    return draw_labelling(toy_spec("ce", {}, dataset, model, **changes), dataset, model)


@given(
    st.sampled_from(["sym", "uniform", "pair", "random-flip", "asym", "asym-blocks"]),
    rates,
    st.integers(2, 12),
    st.integers(0, 99),
)
def test_draws_follow_the_transition_matrix(kind, rate, classes, seed):
    dataset, text = labelled(classes, class_map={0: 1}), f"{kind}:{rate}"
    truth, drawn = told(text, dataset), realised(text, dataset, seed)
    np.testing.assert_allclose(truth.transition.sum(1), 1)
    np.testing.assert_allclose(drawn, truth.transition, atol=0.05)
    assert not drawn[truth.transition == 0].any()
    assert truth.noise_rate == pytest.approx(1 - drawn.diagonal().mean(), abs=0.03)


@pytest.mark.parametrize(
    ("kind", "row"),
    [("sym", [0.2, 0.2, 0.6]), ("uniform", [0.4 / 3, 0.4 / 3, 2.2 / 3]), ("pair", [0.4, 0, 0.6])],
)
def test_definitions(kind, row):
    np.testing.assert_allclose(noise(f"{kind}:0.4", labelled(3)).transition[2], row)


def test_cats_relabelled_as_dogs_do_not_flip_back():
    dataset = labelled(each=20_000)
    drawn = realised("asym:0.4", dataset)
    for source, target in [(9, 1), (2, 0), (4, 7), (3, 5), (5, 3)]:
        assert drawn[source, target] == pytest.approx(0.4, abs=0.015)
    assert told("asym:0.4", dataset).noise_rate == pytest.approx(0.2)


def test_cifar100_flips_stay_in_their_superclass_unlike_the_usual_blocks():
    superclass = {c: at for at, group in enumerate(class_maps.CIFAR100_SUPERCLASSES) for c in group}
    assert sorted(superclass) == list(range(100))
    dataset = labelled(100, 1, class_maps.CIFAR100)
    for kind, staying in [("asym", 100), ("asym-blocks", 6)]:
        targets = noise(f"{kind}:1", dataset).corrupt(dataset, 0)
        assert (targets != np.arange(100)).all()
        assert sum(superclass[a] == superclass[b] for a, b in enumerate(targets)) == staying


@pytest.mark.parametrize("kind", ["sym", "inst", "open"])
def test_flips_follow_the_seed(kind):
    dataset = labelled()
    first, again, other = (noise(f"{kind}:0.2", dataset).corrupt(dataset, s) for s in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()


def test_a_higher_rate_only_adds_flips():
    dataset = labelled()
    low, high = (noise(each, dataset).corrupt(dataset, 0) for each in ("sym:0.2", "sym:0.5"))
    assert (high == low)[low != dataset.train_labels].all()


def test_what_a_spec_means_is_pinned():
    """If this fails, stored results no longer match new ones: raise PROTOCOL."""
    digits = load_dataset("digits")
    drawn = [told(each, digits).given for each in ("sym:0.5", "inst:0.4", "open:0.2")]
    split = told("clean", digits, seed=1, subset=900, val_fraction=0.1, trusted=50).split
    assert array_digest(*drawn, split.train, split.val, digits.test_labels) == "891687cf11d3"


@pytest.mark.parametrize(("rate", "mean"), [(0, 0), (0.1, 0.129), (0.2, 0.206), (0.4, 0.4)])
def test_instance_noise_has_the_truncated_normals_mean(rate, mean):
    assert told(f"inst:{rate}", labelled(each=5000)).noise_rate == pytest.approx(mean, abs=0.005)


def test_instance_noise_sends_like_inputs_to_one_class():
    patterns = np.random.default_rng(0).integers(256, size=(8, 30), dtype=np.uint8)
    which = np.arange(4000) % 8
    dataset = Dataset(patterns[which], np.zeros(4000, int), patterns[:1], np.array([9]), True)
    drawn = noise("inst:0.5", dataset).corrupt(dataset, 0)
    targets = [set(drawn[which == each]) - {0} for each in range(8)]
    assert [len(each) for each in targets] == [1] * 8
    assert len(set.union(*targets)) > 2


@given(rates)
def test_open_set_noise_withholds_a_fifth_of_the_classes(rate):
    truth = told(f"open:{rate}", labelled())
    assert set(truth.given) == set(range(8))
    assert truth.noise_rate == pytest.approx(0.2 + 0.8 * rate, abs=0.015)
    assert truth.transition is None


def test_open_set_runs_test_and_trust_only_the_known_classes():
    dataset = blobs(classes=5)
    run = toy_run("ce-clean", dataset=dataset, noise="open:0.1")
    assert run.task.num_classes == 4
    assert len(run.scorer.test) == (dataset.test_labels < 4).sum()
    assert next(run.task.trusted_stream()).labels.max() < 4


@pytest.fixture
def crowd_file(tmp_path, monkeypatch, served):
    """A small file in CIFAR-10N's format, published on loopback, and a data set it fits."""
    true = np.arange(40) % 10
    images = np.zeros((40, 32, 32, 3), np.uint8)

    def publish(content):
        buffer = io.BytesIO()
        torch.save(content, buffer)
        (tmp_path / "CIFAR-10_human.pt").write_bytes(buffer.getvalue())
        checksum = hashlib.sha256(buffer.getvalue()).hexdigest()
        monkeypatch.setitem(cifar_n.CHECKSUMS, "CIFAR-10_human.pt", checksum)

    monkeypatch.setattr(cifar_n, "ADDRESS", served)
    publish({"clean_label": true, "worse_label": np.where(np.arange(40) < 10, 9 - true, true)})
    return Dataset(images, true, images, true, True), publish


def test_crowd_labels_are_downloaded_kept_and_checked(crowd_file, tmp_path):
    dataset, _ = crowd_file
    folder = tmp_path / "data"
    worst = noise("human:worst", dataset, folder)
    assert (str(worst), worst.rate, worst.corrupt(dataset, 3)[0]) == ("human:worst", 0.25, 9)
    (tmp_path / "CIFAR-10_human.pt").unlink()
    assert noise("human:worst", dataset, folder).rate == 0.25
    with pytest.raises(UsageError, match="put it in"):
        noise("human:worst", dataset, tmp_path / "elsewhere")
    (folder / "CIFAR-10_human.pt").write_bytes(b"other")
    with pytest.raises(UsageError, match="SHA-256"):
        noise("human:worst", dataset, folder)


def test_crowd_labels_refuse_images_in_another_order(crowd_file, tmp_path):
    dataset, _ = crowd_file
    dataset.train_labels[:2] = 1, 0  # The differences still sum to 0.
    with pytest.raises(UsageError, match="one by one"):
        noise("human:worst", dataset, tmp_path)


def test_a_crowd_file_cannot_run_code(crowd_file, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    dataset, publish = crowd_file
    publish({"clean_label": Trap()})
    with pytest.raises(Exception, match="Weights only"):
        noise("human:worst", dataset, tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.real_data
def test_the_published_crowd_files_have_their_counted_errors():
    counts = dict(zip(cifar_n.LABEL_SETS, [4505, 8617, 9061, 8820, 20104, 20100], strict=True))
    images = np.zeros((1, 32, 32, 3), np.uint8)
    for name, (classes, _) in cifar_n.LABEL_SETS.items():
        true = cifar_n._arrays(cifar_n._content(f"CIFAR-{classes}_human.pt", data_folder(None)))
        dataset = Dataset(images, true["clean_label"], images, true["clean_label"])
        assert (
            round(noise(f"human:{name}", dataset, data_folder(None)).rate * 50_000) == counts[name]
        )


def test_the_noise_command_exports_the_labels_that_runs_see(cli):
    output = cli("noise --noise pair:0.4 --seed 2 --out labels.csv").stdout
    table, digits = pd.read_csv("labels.csv"), load_dataset("digits")
    assert list(table) == ["index", "label", "true_label"]
    assert (table["label"] == noise("pair:0.4", digits).corrupt(digits, 2)).all()
    assert output.startswith(f"{(table['label'] != digits.train_labels).sum()} of 1,347")


@given(st.sampled_from(["sym", "pair", "asym-blocks"]), st.lists(rates, min_size=1, unique=True))
def test_rates_parse_however_they_are_spaced(kind, values):
    typed = f" {kind.upper()} : {' , '.join(map(str, values))}"
    assert parse_noise([typed]) == [NoiseRequest(kind, each) for each in values]


@given(st.text("symclean:,.%-+019e ", max_size=12))
def test_any_text_parses_or_is_refused_clearly(text):
    try:
        requests = parse_noise([text])
    except UsageError:
        return
    assert requests
    assert all(0 <= each.rate <= 1 for each in requests)


def test_types_mix_and_repeats_collapse():
    found = parse_noise(["sym:20%,0.2,pair:.45", r"human:Worst,random1,clean,matrix:C:\a,b.csv"])
    assert found == [
        NoiseRequest("sym", 0.2),
        NoiseRequest("pair", 0.45),
        NoiseRequest("human", argument="worst"),
        NoiseRequest("human", argument="random1"),
        NoiseRequest("clean"),
        NoiseRequest("matrix", argument=r"C:\a,b.csv"),
    ]


def test_true_labels_take_the_place_of_given_ones_where_they_are_known():
    true, given = np.array([0, 1, 2, 0]), np.array([1, 1, 2, 2])
    unknown = Dataset(true[:, None], given, true[:1, None], true[:1])
    known = replace(unknown, true_labels=true)
    assert noise("true-labels", known).corrupt(known, 0).tolist() == true.tolist()
    with pytest.raises(UsageError, match="has no true labels"):
        noise("true-labels", unknown)
