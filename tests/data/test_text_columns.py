"""Which columns are text, and how they are read."""

import numpy as np
import pandas as pd
import pytest
from helpers import noisy_table, noisy_texts, picture_folder, prepared

from dat_bench import UsageError
from dat_bench.config.data_options import Columns
from dat_bench.data.sources.reading import read_training
from dat_bench.data.tables.text_columns import joined_texts

RNG = np.random.default_rng(0)


def drawn(alphabet, letters, words=1):
    return [
        " ".join("".join(RNG.choice([*alphabet], letters)) for _ in range(words)) for _ in range(60)
    ]


def texts_of(data, **options):
    return prepared(data, backbone="ngrams", **options).extractor.train.texts.tolist()


@pytest.mark.parametrize(
    ("name", "values", "is_text"),
    [
        ("notes", drawn("abcdef", 4, 8), True),
        ("notes", drawn("天地玄黄宇宙洪荒", 16), True),
        ("notes", drawn("กขคงจฉ", 30), True),
        ("notes", drawn("किकीकुखागि", 4, 7), True),
        ("Headline", drawn("abcdef", 4, 3), True),
        ("name", drawn("abcdef", 5, 4), False),
        ("code", drawn("abcdef", 12), False),
        (
            "answer",
            ["I do not agree with this at all", "I agree with this very much so"] * 30,
            False,
        ),
        ("notes", drawn("abcdef", 4, 8)[:5] + [""] * 55, False),
    ],
)
def test_prose_needs_no_flag(name, values, is_text):
    found = read_training(noisy_table(60).assign(**{name: values}), Columns())
    assert found.columns.text == (name,) * is_text


def test_the_column_beside_a_text_is_its_label():
    frame = noisy_texts(40).drop(columns="truth").rename(columns={"label": "topic"})
    assert read_training(frame.assign(id=range(40)), Columns()).columns.label == "topic"


def test_named_columns_are_joined_in_their_order():
    frame = noisy_table(40).assign(first=drawn("ab", 9)[:40], second="x")
    assert texts_of(frame, text_column="Second,first") == [f"x\n{e}" for e in frame["first"]]
    with pytest.raises(UsageError, match="--text-column"):
        texts_of(frame)
    with pytest.raises(UsageError, match="another use"):
        texts_of(frame, text_column="label", label_column="label")


def test_gaps_are_empty_texts():
    frame = pd.DataFrame({"a": [" x\r\ny ", None, "NA", np.nan], "b": ["z", "z", "", "null"]})
    assert joined_texts(frame, ["a", "b"]).tolist() == ["x\ny\nz", "z", "", ""]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_line_breaks_quotes_and_separators_survive_a_file(tmp_path, separator):
    frame = noisy_texts(60).drop(columns="truth")
    frame["review"] += [f'\n"{at}", he said;\n\nyes\tso' for at in range(60)]
    frame.loc[7, "review"] = f"it looks like a row{separator}food\nbut is none"
    frame.loc[9, "review"] = ""
    frame.to_csv(tmp_path / "t.csv", sep=separator, index=False)
    frame[["review"]].to_csv(tmp_path / "one.csv", sep=separator, index=False)
    alone = read_training(tmp_path / "one.csv", Columns(labelled=False, features=("review",)))
    for read in (read_training(tmp_path / "t.csv", Columns()), alone):
        assert joined_texts(read.table, ["review"]).tolist() == frame["review"].tolist()


def test_strings_are_texts_unless_they_name_images(tmp_path):
    frame = noisy_texts(40)
    texts = [*frame["review"][:-2], "see a.png", "long " * 5000]
    for given in (texts, np.array(texts), pd.Series(texts)):
        assert read_training((given, frame["label"]), Columns()).kind == "text"
    paths = [str(each) for each in picture_folder(tmp_path).rglob("*.png")]
    assert read_training((paths, frame["label"]), Columns()).kind == "images"


def test_equal_texts_are_copies_and_empty_ones_are_not():
    frame = noisy_texts(60)
    frame.loc[1, "review"] = frame["review"][0].upper().replace(" ", "  ")
    frame.loc[2:3, "review"] = ""
    dataset = prepared(frame, backbone="ngrams", test=frame[3:6]).dataset
    assert len(dataset.train_labels) == 58
    assert dataset.groups[0] == dataset.groups[1]
    assert dataset.groups[2] != dataset.groups[3]


def test_a_backbone_for_tables_leaves_text_out_and_says_so():
    table = noisy_table(60)
    found = prepared(table.assign(review=noisy_texts(60)["review"]), recipe="table")
    assert found.dataset.fingerprint == prepared(table).dataset.fingerprint
    assert "review (text, which the backbone cannot read)" in found.summary.left_out
    with pytest.raises(UsageError, match="cannot read"):
        prepared(noisy_texts(60), backbone="mlp")
