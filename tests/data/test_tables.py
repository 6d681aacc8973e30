"""The user's tables, however they were saved."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import prepared
from hypothesis import given
from hypothesis import strategies as st

from dat_bench import UsageError
from dat_bench.data import collection
from dat_bench.data.tables.column_formats import TrainingTable

HEADER = ["id", "width", "weight", "colour", "label", "true_label"]


def rows(count=40):
    rng = np.random.default_rng(0)
    classes = ["кошка", "犬", "a b"]
    return [
        [
            f"s{at}",
            f"{rng.normal():.2f}",
            "" if at == 3 else f"{1000 + 900 * rng.random():.1f}",
            ["red", "blue", ""][at % 7 % 3],
            classes[at % 3],
            classes[at % 3 if at % 5 else 0],
        ]
        for at in range(count)
    ]


def text_of(table, separator=","):
    return "\n".join(separator.join(row) for row in table) + "\n"


def saved(folder, text, name="t.csv"):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder / name


def edited(column, change):
    return [HEADER, *([*r[:column], change(r[column]), *r[column + 1 :]] for r in rows())]


CLEAN = text_of([HEADER, *rows()])
GERMAN = text_of([HEADER, *rows()], ";").replace(".", ",")
SAVED_AS = {
    "semicolons and decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace(";1", ";1.").replace(";1.,", ";1,"),
    "quoted thousands": text_of(edited(2, lambda e: e and f'"{e[0]},{e[1:]}"')),
    "currency": text_of(edited(2, lambda each: each and f"${each}")),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals": CLEAN.replace(",".join(HEADER), "ID,Width,WEIGHT,Colour,Label,True Label"),
    "blank rows": "\n\n" + CLEAN.replace("\ns7,", "\n\n,,,,,\n  \ns7,") + "\n\n",
    "a title": "Animals, March\n\n" + CLEAN,
    "a padded title": "Animals,,,,,\n,,,,,\n" + CLEAN,
    "a separator line": "sep=;\n" + GERMAN,
    "a space after each comma": CLEAN.replace(",", ", "),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "pandas' index": text_of([["", *HEADER], *([str(n), *r] for n, r in enumerate(rows()))]),
    "NA for gaps": text_of(edited(2, lambda each: each or "N/A")),
    "categories in capitals": text_of(edited(3, str.upper)),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_every_way_of_saving_gives_the_same_data(tmp_path, variant):
    clean, other = (prepared(saved(tmp_path, each)).dataset for each in (CLEAN, SAVED_AS[variant]))
    assert other.class_names == ("a b", "кошка", "犬")
    assert other.fingerprint == clean.fingerprint


def test_parquet_and_data_frames_equal_the_csv(tmp_path):
    path = saved(tmp_path, CLEAN)
    frame = pd.read_csv(path)
    frame.to_parquet(tmp_path / "t.parquet")
    found = {prepared(each).dataset.fingerprint for each in (path, frame, tmp_path / "t.parquet")}
    assert len(found) == 1


def test_features_are_worked_out_from_the_training_rows_alone():
    train = pd.DataFrame({"x": [1, 3, None] * 4, "c": ["u", "U ", "v"] * 4, "y": [0, 1] * 6})
    test = pd.DataFrame({"C": ["v", "new"], "X": [500.0, 2.5], "y": [0, 1]})
    dataset = prepared(train, test=test).dataset
    assert dataset.train_inputs[:3].tolist() == [[-1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1]]
    assert dataset.test_inputs.tolist() == [[10, 0, 0, 1], [0.5, 0, 0, 0]]


def test_no_id_and_no_other_label_becomes_a_feature(caplog):
    count = 40
    frame = pd.DataFrame(
        {
            **{name: np.arange(count) % 4 for name in ("customerID", "Sample_Id", "id", "Index")},
            **{name: np.arange(count) % 2 for name in ("label", "true_label", "label_name", "old")},
            "serial": np.arange(count) + 7,
            "code": [f"c{at}" for at in range(count)],
            **{name: np.arange(count) % 3 for name in ("humid", "uv_index", "valid")},
        }
    )
    features = prepared(frame, ignore_columns="OLD").preprocessing.features
    assert [each.column for each in features] == ["humid", "uv_index", "valid"]
    for name in ("customerID", "label_name", "serial", "code"):
        assert name in caplog.text


def test_a_feature_may_have_a_name_that_labels_often_have(tmp_path):
    train = pd.DataFrame({"class": [1, 2, 3] * 8, "kind": [0, 1] * 12, "True Kind": [0, 1] * 12})
    test = train.drop(columns="True Kind").rename(columns={"kind": "target"})
    found = prepared(train, test=test, label_column="kind")
    assert [each.column for each in found.preprocessing.features] == ["class"]
    assert found.dataset.test_labels.tolist() == found.dataset.true_labels.tolist() == [0, 1] * 12


def test_the_held_out_rows_are_noisy_unless_true_labels_are_known(tmp_path):
    path = saved(tmp_path, CLEAN)
    known, unknown = prepared(path).dataset, prepared(pd.read_csv(path).iloc[:, :-1]).dataset
    assert (len(known.train_labels), len(known.test_labels)) == (32, 8)
    assert (known.noisy_test, unknown.noisy_test) == (False, True)
    assert (known.test_labels != unknown.test_labels).any()
    assert unknown.true_labels is None


def test_corrections_leave_the_held_out_labels_as_given(tmp_path):
    data = pd.read_csv(saved(tmp_path, CLEAN)).iloc[:, :-1]
    suspects = data[["label"]].assign(id=range(40), suggested_label="犬", flagged="TRUE")
    suspects.to_csv(tmp_path / "s.csv", index=False)
    before, after = (prepared(data, corrections=e).dataset for e in (None, tmp_path / "s.csv"))
    assert set(after.train_labels) == {2}
    assert after.test_labels.tolist() == before.test_labels.tolist()


def with_cell(row, column, value):
    table = [HEADER, *rows()]
    table[row - 1] = [*table[row - 1][:column], value, *table[row - 1][column + 1 :]]
    return text_of(table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_cell(6, 4, ""), "row 6: a label is empty"),
        ("\n\n" + with_cell(6, 4, " "), "row 8: a label is empty"),
        (with_cell(9, 4, "Кошка"), r"'кошка' \(.*row 2\) and 'Кошка' \(.*row 9\) differ only"),
        (with_cell(9, 4, "a b "), "row 9.* differ only by case or spaces"),
        (with_cell(9, 1, "12 cm"), "row 9: '12 cm' in column 'width' is not a number"),
        (with_cell(9, 1, "inf"), "row 9: 'inf' .* not a finite number"),
        (with_cell(9, 5, "a b,extra"), "row 9: it has more cells"),
        (CLEAN.replace(",label,", ",kind,"), "--label-column"),
        (CLEAN.replace("width", "noisy_label"), "noisy_label and label. Choose one"),
        (CLEAN.replace("width", "weight"), "two columns named 'weight'"),
        ("x,label\n" + "1,a\n" * 20, "two classes"),
        ("x,label\n" + "".join(f"1,{at / 7}\n" for at in range(30)), "too many for classes"),
        ("x,label\n" + '"1,234",a\n"2,345",b\n' * 10, "row 2: '1,234' .* decimal comma or"),
        ("id,label\n" + "1,a\n2,b\n" * 10, "no column of features"),
        ("x,label\n" + "01/02/2024,a\n03/04/2024,b\n" * 10, "row 2: .* its day or its month"),
        ("x,label\n", "no samples"),
        ("", "empty"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        prepared(saved(tmp_path, text))


def test_other_files_are_refused_by_cause(tmp_path):
    (tmp_path / "latin.csv").write_bytes("x,label\n1,é\n".encode("latin-1"))
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    (tmp_path / "book.xlsx").write_bytes(b"PK")
    np.savez(tmp_path / "objects.npz", x=np.ones((12, 2)), y=np.array([{}] * 12))
    causes = {
        "latin.csv": "UTF-8.*--encoding",
        "cut.parquet": "Parquet",
        "book.xlsx": "not a readable",
    }
    for name, message in (causes | {"objects.npz": "never loaded", "no.csv": "no file"}).items():
        with pytest.raises(UsageError, match=message):
            prepared(tmp_path / name)


def test_a_test_set_must_fit_the_training_set(tmp_path):
    train = saved(tmp_path, CLEAN)
    with pytest.raises(UsageError, match=r"u\.csv, row 4: the class 'fox' is unknown to training"):
        prepared(train, test=saved(tmp_path, with_cell(4, 5, "fox"), "u.csv"))
    with pytest.raises(UsageError, match="lacks columns that training has: width"):
        prepared(train, test=saved(tmp_path, CLEAN.replace("width", "depth"), "u.csv"))


def test_data_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(collection, "MOST_SAMPLES", 30)
    with pytest.raises(UsageError, match="over 30 samples"):
        prepared(saved(tmp_path, CLEAN))


@given(
    st.lists(st.decimals(-(10**7), 10**7, places=2), min_size=1, max_size=8),
    st.sampled_from([".,", ",.", ", ", ".'"]),
    st.booleans(),
)
def test_numbers_read_back_in_any_style(values, marks, grouped):
    style = str.maketrans(".,", marks)
    cells = [format(each, ",.2f" if grouped else ".2f").translate(style) for each in values]
    found = TrainingTable(pd.DataFrame({"x": cells}), str).read("x")[0]
    assert found.tolist() == [float(each) for each in values]


@pytest.mark.parametrize(
    "text",
    [
        "1970/01/14",
        "14.01.1970",
        "1/14/1970",
        "14 Jan 1970",
        "January 14, 1970",
        "1/14/70",
        "14-Jan-70",
        "1/14/1970 12:00 AM",
    ],
)
def test_dates_are_days(text):
    assert TrainingTable(pd.DataFrame({"x": [text]}), str).read("x")[0].tolist() == [13]


def test_dates_and_embeddings_are_numbers():
    frame = pd.DataFrame(
        {"day": ["1970-01-02", "1970-01-04"] * 8, "e": [[0, 1], [2, 5]] * 8, "y": [0, 1] * 8}
    )
    features = prepared(frame, test=frame).preprocessing.features
    assert {each.column: each.mean for each in features} == {"day": 2, "e 0": 1, "e 1": 3}


def test_arrays_files_and_torch_data_sets_agree(tmp_path):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(256, size=(20, 8, 6, 3)), np.arange(20) % 2 * 10 + 2
    np.savez(tmp_path / "a.npz", X=images, labels=labels[:, None])
    channels_first = torch.tensor(images).movedim(-1, 1)
    ways = [
        (images, labels),
        (channels_first, labels.astype(float)),
        tmp_path / "a.npz",
        torch.utils.data.TensorDataset(channels_first, torch.tensor(labels)),
    ]
    found = [prepared(each).dataset for each in ways]
    assert len({each.fingerprint for each in found}) == 1
    assert (found[0].class_names, found[0].input_shape) == (("2", "12"), (3, 8, 6))

    np.savez(tmp_path / "b.npz", x_train=images, y_train=labels, x_test=images[:3], y_test=[2] * 3)
    split = prepared(tmp_path / "b.npz").dataset
    assert (len(split.train_labels), len(split.test_labels), split.noisy_test) == (17, 3, False)
