"""Nothing that is scored is also trained on, and no feature gives the label away."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import picture_folder, prepared
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import dat_bench
from dat_bench import Dataset, UsageError
from dat_bench.conformance.toys import toy_run
from dat_bench.data.splits import make_split, split_by_group
from dat_bench.methods.shared.estimation import random_folds


def random_table(count=200, width=20, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, width)).round(3)).add_prefix("f")
    return frame.assign(label=rng.choice(["a", "b"], count))


def shared(first, second):
    return len({each.tobytes() for each in first} & {each.tobytes() for each in second})


def features_of(data, **options):
    return [each.column for each in prepared(data, **options).preprocessing.features]


@given(st.lists(st.integers(0, 30), min_size=20, max_size=80), st.integers(2, 5), st.integers(0, 9))
def test_a_split_parts_no_group_and_loses_no_sample(groups, folds, seed):
    groups = np.array([*range(5), *groups])
    order = np.random.default_rng(seed).permutation(len(groups))
    parts = split_by_group(order, folds, groups)
    assert sorted(np.concatenate(parts)) == list(range(len(groups)))
    assert all(map(len, parts))
    assert sum(len({*groups[each]}) for each in parts) == len({*groups})


def test_a_group_that_would_swamp_a_held_out_part_stays_in_training():
    groups = np.maximum(np.arange(100), 39)
    for seed in range(30):
        held, _ = split_by_group(np.random.default_rng(seed).permutation(100), [20], groups)
        assert (len(held), held.min() > 39) == (20, True)


def test_groups_of_one_are_split_as_if_there_were_none():
    order = np.random.default_rng(0).permutation(50)
    for at in (3, [7], [0], [50]):
        found, expected = split_by_group(order, at, np.arange(50)), np.array_split(order, at)
        assert [each.tolist() for each in found] == [each.tolist() for each in expected]


@pytest.mark.parametrize("width", [1, 2, 20])
def test_copies_stay_together_in_every_split_and_fold(width):
    thrice = pd.concat([random_table(width=width)] * 3).assign(id=range(600))
    thrice.iloc[:50, width] = "a"  # Copies may disagree about their label.
    dataset = prepared(thrice).dataset
    inputs = dataset.train_inputs
    assert (len(dataset.test_labels), shared(inputs, dataset.test_inputs)) == (120, 0)
    split = make_split(dataset.train_labels, 0, None, 0.1, 30, 2, dataset.groups)
    assert shared(inputs[split.train], inputs[[*split.val, *split.trusted]]) == 0

    run = toy_run("dat", dataset=dataset, noise="clean", trusted=0)
    next(run.method.steps(0))
    parts = [random_folds(run.task, 5)[:2], (run.method.held, run.method.trained)]
    for first, second in parts:
        assert shared(*(run.task.samples.inputs(each).numpy() for each in (first, second))) == 0


@pytest.mark.usefixtures("no_workers")
def test_random_labels_score_by_chance_however_often_they_are_copied(tmp_path):
    thrice = pd.concat([random_table()] * 3)
    [run] = dat_bench.run(datasets=thrice, methods="ce", seeds=1, out=tmp_path).to_dict("records")
    assert max(run["acc_last"], run["noisy_val"]) < 72
    suspects = dat_bench.audit(thrice).suspects
    assert (suspects["label"] == suspects["suggested_label"]).mean() < 0.62


def test_copies_of_test_samples_are_left_out_and_counted(tmp_path, caplog):
    train = random_table()
    test = pd.concat([train[:30], random_table(20, seed=1)]).iloc[:, ::-1]
    test.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    dataset = prepared(train, test=tmp_path / "t.csv").dataset
    assert (len(dataset.train_labels), len(dataset.test_labels)) == (170, 50)
    assert "30 training samples with a copy in the test set" in caplog.text

    inputs, labels = train.iloc[:, :-1].to_numpy(), np.arange(200) % 2
    assert (
        len(prepared(Dataset(inputs, labels, inputs[:9], labels[:9])).dataset.train_labels) == 191
    )


def test_images_are_copies_by_their_pixels(tmp_path):
    train, test = (picture_folder(tmp_path / str(seed), seed=seed) for seed in (0, 1))
    Image.open(train / "dog/1.png").save(test / "dog/other name.bmp")
    assert len(prepared(train, test=test).dataset.train_labels) == 39
    for file in list(train.glob("*/*")):
        shutil.copy(file, file.with_stem(f"copy of {file.stem}"))
    dataset = prepared(train).dataset
    assert (len(dataset.test_labels), shared(dataset.train_inputs, dataset.test_inputs)) == (16, 0)


def test_rows_that_are_equal_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(3, size=(900, 4)), columns=["a", "b", "c", "label"])
    frame["town"] = rng.integers(30, size=900)
    for data in (frame, frame[["town", "label"]].assign(code=frame["town"] * 7)):
        dataset = prepared(data[:600], test=data[600:]).dataset
        assert (len(dataset.train_labels), dataset.groups) == (600, None)


def test_a_patients_samples_stay_together(tmp_path):
    patients = np.arange(200) // 5
    data = random_table().assign(who=[f"{each:03}" for each in patients], age=patients)
    found = prepared(data, group_column="Who")
    assert found.preprocessing.features[-1].column == "age"
    assert shared(found.dataset.train_inputs[:, -1], found.dataset.test_inputs[:, -1]) == 0

    test = random_table(10, seed=1).assign(who=[0] * 5 + [99] * 5, age=1)
    assert len(prepared(data, group_column="who", test=test).dataset.train_labels) == 195
    np.savez(tmp_path / "a.npz", x=data.iloc[:, :3], y=patients % 2, who=patients)
    groups = prepared(tmp_path / "a.npz", group_column="who").dataset.groups
    assert set(np.bincount(groups)) <= {0, 5}
    with pytest.raises(UsageError, match="has 2 groups"):
        prepared(data.assign(who=patients % 2), group_column="who")
    with pytest.raises(UsageError, match="needs a table"):
        prepared(picture_folder(tmp_path / "photos"), group_column="who")


RNG = np.random.default_rng(0)
CLASS = RNG.integers(3, size=600)
NAMES = np.array(["cat", "dog", "eel"])
GIVE_IT_AWAY = {
    "its name": {"kind": NAMES[CLASS]},
    "its code": {"code": CLASS * 10.5},
    "with gaps": {"kind": np.where(RNG.random(600) < 0.2, "", NAMES[CLASS])},
    "with a few edits": {"kind": NAMES[np.where(np.arange(600) < 18, 0, CLASS)]},
    "a finer class": {"breed": [f"{each}x{RNG.integers(9)}" for each in CLASS]},
    "a finer code": {"breed": CLASS + 3 * RNG.integers(30, size=600)},
    "one-hot": {name: (at == CLASS) * 1 for at, name in enumerate(NAMES)},
}
ONLY_PREDICT_IT = {
    "a measurement": {"mass": (8 * CLASS + RNG.normal(size=600)).round(1)},
    "a whole measurement": {"age": 20 * CLASS + RNG.integers(20, size=600)},
    "a strong hint": {"kind": NAMES[np.where(RNG.random(600) < 0.1, 0, CLASS)]},
    "a mark of one class": {"fins": CLASS == 2},
}


@pytest.mark.parametrize("name", [*GIVE_IT_AWAY, *ONLY_PREDICT_IT])
def test_a_column_that_gives_the_label_away_is_no_feature(name):
    columns = (GIVE_IT_AWAY | ONLY_PREDICT_IT)[name]
    data = random_table(600, 2).assign(label=CLASS, **columns)
    assert features_of(data) == ["f0", "f1", *[*columns] * (name in ONLY_PREDICT_IT)]
    assert features_of(data, keep_columns=[*columns]) == ["f0", "f1", *columns]


def test_nor_is_one_that_is_filled_in_for_one_class_alone():
    data = random_table(600, 2)
    assert features_of(data.assign(left=data["f0"].where(data["label"] == "a"))) == ["f0", "f1"]


def test_nor_is_one_that_gives_the_true_label_away_or_counts_rows_that_were_thinned():
    data = random_table(600, 2).assign(true_label=["a", "b"] * 300, was=[1, 2] * 300)
    assert features_of(data.assign(photo=range(0, 6000, 10))) == ["f0", "f1"]
    assert features_of(data.assign(serial=range(600)).drop([5, 77])) == ["f0", "f1"]


def test_a_methods_own_split_keeps_copies_together():
    dataset = prepared(pd.concat([random_table()] * 2)).dataset
    task = toy_run(dataset=dataset, noise="clean").task
    first, second = task.split(torch.arange(len(task.labels)), [11])
    assert (len(first) % 2, len(first) + len(second)) == (0, len(task.labels))
