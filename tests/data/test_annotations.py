"""Votes as users save them, joined to their samples."""

import numpy as np
import pandas as pd
import pytest
from helpers import crowd, noisy_table, picture_folder

from dat_bench import UsageError
from dat_bench.config.data_options import Columns
from dat_bench.data.sources.annotated import read_annotated

TABLE = noisy_table(30)
LONG = crowd(TABLE["truth"], [0.9, 0.8, 0.7, 0.6])
WIDE = LONG.pivot(index="id", columns="annotator", values="label")


def triples(found):
    votes, names = found.votes, [*found.annotators, "own"]
    cast = zip(votes.samples, votes.annotators, votes.labels, strict=True)
    return {(at, names[who], found.classes.names[label]) for at, who, label in cast}


def read(annotations, data=TABLE):
    return read_annotated(data, annotations, Columns())


EXPECTED = set(LONG.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "form",
    [
        LONG,
        LONG.sample(frac=1, random_state=0),
        LONG.set_axis(["task", "worker", "label"], axis=1),
        LONG.set_axis(["Item ID", "WorkerId", "Answer"], axis=1).assign(seconds=3),
        LONG.assign(id=LONG["id"] + 1),
        LONG.assign(id=LONG["id"] * 1.0),
        pd.concat([LONG[:5].assign(label=None), LONG]),
        WIDE,
        WIDE.reset_index()[::-1],
        WIDE.fillna("NA"),
        WIDE.assign(remarks="checked"),
    ],
)
@pytest.mark.parametrize("separator", [None, ",", ";"])
def test_every_form_gives_the_same_votes(tmp_path, form, separator):
    if separator:
        form.to_csv(tmp_path / "votes.csv", index=False, sep=separator)
    assert triples(read(tmp_path / "votes.csv" if separator else form)) == EXPECTED


def test_ids_follow_the_data_s_own_column():
    names = np.array([f"s{7 * each % 30:03}" for each in range(30)])
    found = read(LONG.assign(id=names[LONG["id"]]), TABLE.assign(id=names))
    assert triples(found) == EXPECTED
    assert found.ids == names.tolist()


def test_a_data_frame_s_index_may_hold_the_ids():
    assert triples(read(WIDE[::-1])) == EXPECTED


def test_ids_may_name_images(tmp_path):
    folder = picture_folder(tmp_path / "photos", 3)
    votes = pd.DataFrame({"image": ["dog/1.png", "猫/0.png"], "a": ["猫", "猫"], "b": ["dog", ""]})
    found = read(votes.assign(image=[str(folder / each) for each in votes["image"]]), folder)
    assert {(1, "a", "猫"), (1, "b", "dog"), (3, "a", "猫"), (0, "own", "dog")} <= triples(found)
    assert triples(read(votes, folder)) == triples(found)


def test_minus_one_is_a_gap_unless_it_is_a_class():
    votes = np.array([[0, -1, 1], [1, 1, -1], [0, 0, 0]] * 4)
    inputs = np.arange(24.0).reshape(12, 2)
    assert len(read(votes, (inputs, votes[:, 0])).votes) == 28
    assert len(read(votes, (inputs, votes[:, 1])).votes) == 36
    with pytest.raises(UsageError, match="-1 may be a class or a missing vote"):
        read(votes, inputs)


def test_without_labels_the_majority_serves_and_samples_without_votes_are_left_out():
    found = read(LONG[LONG["id"] != 4], TABLE.drop(columns="label"))
    assert [*found.samples.ids] == [each for each in range(30) if each != 4]
    assert "1 sample (no vote and no label)" in found.samples.left_out
    agreed = WIDE.drop(4).apply(lambda row: row.nunique() < 3 and row.mode()[0], axis=1)
    assert all(e in (False, label) for e, label in zip(agreed, found.samples.labels, strict=True))


def test_an_annotator_s_last_vote_counts():
    found = read(pd.concat([LONG[:1].assign(label="<b>ü</b>"), LONG[:1], LONG]))
    assert triples(found) == EXPECTED
    assert "2 votes (the annotator voted on it again later)" in found.samples.left_out


def test_votes_in_the_data_s_own_file_are_no_features():
    inputs = TABLE[["a", "b", "c"]]
    wide = inputs.join(WIDE.add_prefix("annotator "))
    long = LONG.join(inputs, on="id")
    for same in (wide, long):
        found = read(same, same)
        assert [*found.samples.table.columns.drop("id", errors="ignore")] == ["a", "b", "c"]
        assert (len(found.samples), len(found.votes)) == (30, 90)
    assert [*read(WIDE, inputs.join(WIDE)).samples.table.columns] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("annotations", "data", "fault"),
    [
        (LONG.drop(columns="id"), TABLE, "needs the columns id, annotator and label"),
        (LONG.drop(columns="annotator"), TABLE, "needs the columns id, annotator and label"),
        (LONG.assign(id=LONG["id"] * 2), TABLE, "row 45: .* '30' is none of its row numbers"),
        (LONG, TABLE.assign(id=[f"s{e}" for e in range(30)]), "has none of them"),
        (LONG, TABLE.assign(id=[0, *range(29)]), "earlier sample's id"),
        (WIDE[1:].reset_index(drop=True), TABLE, "has 29 rows"),
        (LONG.assign(label=LONG["label"].str.upper()), TABLE, "differs only by case"),
        (LONG.assign(annotator=["", *LONG["annotator"][1:]]), TABLE, "row 0: a vote has no annot"),
        (LONG.replace("-1", "unsure"), TABLE, "'unsure' is unknown"),
        (LONG.assign(label=""), TABLE, "holds no votes"),
    ],
)
def test_faults_are_named(annotations, data, fault):
    with pytest.raises(UsageError, match=fault):
        read(annotations, data)
