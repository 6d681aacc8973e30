"""The built-in sets of real noise."""

import hashlib
from dataclasses import replace

import pandas as pd
import pytest
from helpers import crowd, noisy_table, prepared

from dat_bench import UsageError
from dat_bench.data import real_noise
from dat_bench.data.builtin import data_folder
from dat_bench.data.real_noise import REAL_NOISE

TREC = {
    "train.json": """{"0": {"label": 1, "weak_labels": [0, -1, 1], "data": {"text": "who is it ?"}},
        "1": {"label": 0, "weak_labels": [-1, -1, -1], "data": {"text": "no rule fits"}},
        "2": {"label": 0, "weak_labels": [-1, 1, -1], "data": {"text": "why is it ?"}}}""",
    "test.json": '{"0": {"label": 1, "data": {"text": "ind Who was Galileo ?"}}}',
    "label.json": '{"0": "DESC", "1": "HUM"}',
}


def test_files_are_fetched_once_checked_and_converted(tmp_path, served, monkeypatch):
    (tmp_path / "source").mkdir()
    for name, content in TREC.items():
        (tmp_path / "source" / name).write_bytes(content.encode())
    sums = {name: hashlib.sha256(content.encode()).hexdigest() for name, content in TREC.items()}
    monkeypatch.setattr(real_noise, "ADDRESS", served)
    published = replace(REAL_NOISE["trec-weak"], source="source")
    with pytest.raises(UsageError, match="SHA-256"):
        published.tables(tmp_path / "data")
    replace(published, files=sums).tables(tmp_path / "data")
    tables = replace(published, files=sums, source="gone").tables(tmp_path / "data")
    assert tables.train["true_label"].tolist() == ["HUM", "DESC"]
    assert tables.train["label"][1] == "HUM"
    assert tables.annotations.to_numpy().tolist() == [[0, 0, "DESC"], [0, 2, "HUM"], [1, 1, "HUM"]]
    assert tables.test.to_numpy().tolist() == [["Who was Galileo ?", "HUM"]]


def test_a_ready_made_copy_is_used_and_a_folder_of_that_name_wins(tmp_path, monkeypatch):
    ready, table = tmp_path / "data/real/music", noisy_table(40)
    ready.mkdir(parents=True)
    table.to_csv(ready / "train.csv", index=False)
    noisy_table(20, seed=1).to_csv(ready / "test.csv", index=False)
    crowd(table["truth"], [0.9] * 3).to_csv(ready / "annotations.csv", index=False)
    monkeypatch.chdir(tmp_path)
    dataset = prepared("music", data_dir="data").dataset
    assert (dataset.name, len(dataset.votes), len(dataset.test_labels)) == ("music", 120, 20)
    (tmp_path / "music").mkdir()
    table.to_csv("music/train.csv", index=False)
    assert prepared("music", data_dir="data").dataset.votes is None


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "sizes", "wrong"),
    [
        ("ag-news-n", (10_000, 7600), 0.198),
        ("hausa", (2045, 582), 0.504),
        ("trec-weak", (4791, 500), 0.467),
        ("music", (700, 300), 0.423),
        ("sentiment-crowd", (4000, 999), 0.205),
    ],
)
def test_real_data(name, sizes, wrong):
    tables = REAL_NOISE[name].tables(data_folder(None))
    assert (len(tables.train), len(tables.test)) == sizes
    differs = pd.Series(tables.train["label"] != tables.train["true_label"])
    assert differs.mean() == pytest.approx(wrong, abs=0.03)
