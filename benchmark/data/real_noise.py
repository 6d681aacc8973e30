"""Public text and tables with real wrong labels. docs/data.md has their credit and terms."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..utils.errors import UsageError
from .downloads import checked_file
from .tables.table_files import read_table_file

ADDRESS = "https://raw.githubusercontent.com"
_SENTIMENT_TRAINING = 4000


@dataclass(frozen=True)
class Tables:
    # With the columns `label` and `true_label`. The test set's `label` is the true one.
    train: pd.DataFrame
    test: pd.DataFrame
    # With the columns `id`, `annotator` and `label`.
    annotations: pd.DataFrame | None = None


def _ag_news(train: bytes, test: bytes) -> Tables:
    names = np.array(["world", "sports", "business", "science"])
    noisy, clean = (pd.read_csv(io.BytesIO(each)) for each in (train, test))
    return Tables(
        noisy[["text"]].assign(label=names[noisy["label"]], true_label=names[noisy["gt"]]),
        clean[["text"]].assign(label=names[clean["gt"]]),
    )


def _hausa(*files: bytes) -> Tables:
    clean, noisy, test = (
        pd.read_csv(io.BytesIO(each), sep="\t").rename(columns={"news_title": "text"})
        for each in files
    )
    return Tables(noisy[["text", "label"]].assign(true_label=clean["label"]), test)


def _trec(train: bytes, test: bytes, classes: bytes) -> Tables:
    names = np.array([*json.loads(classes).values()])
    covered = [each for each in json.loads(train).values() if max(each["weak_labels"]) >= 0]
    questions, tested = (
        pd.DataFrame([{"text": e["data"]["text"], "label": names[e["label"]]} for e in records])
        for records in (covered, json.loads(test).values())
    )
    votes = _long(np.array([each["weak_labels"] for each in covered]), names)
    return _with_votes(questions, tested, votes)


def _music(*files: bytes) -> Tables:
    """Its ids spell the true class, and its workers' ids are personal. Numbers replace both."""
    gold, crowd, test = (
        pd.read_csv(io.BytesIO(each)).rename(columns={"class": "label"}) for each in files
    )
    rows, workers = pd.Index(gold["id"]).get_indexer(pd.Index(crowd["id"])), crowd["annotator"]
    votes = pd.DataFrame({"id": rows, "annotator": workers.factorize()[0], "label": crowd["label"]})
    return _with_votes(gold.drop(columns="id"), test.drop(columns="id"), votes)


def _sentiment(texts: bytes, truth: bytes, answers: bytes) -> Tables:
    """Its own test file holds mere phrases, so the last of its sentences serve as the test set."""
    names, count = np.array(["negative", "positive"]), _SENTIMENT_TRAINING
    labels, votes = (np.loadtxt(io.BytesIO(each), int) for each in (truth, answers))
    lines = [each.decode().strip() for each in texts.splitlines()]
    whole = pd.DataFrame({"text": lines, "label": names[labels]})
    return _with_votes(whole[:count], whole[count:], _long(votes[:count], names))


def _long(votes: np.ndarray, names: np.ndarray) -> pd.DataFrame:
    rows, annotators = np.nonzero(votes >= 0)
    labels = names.take(votes[rows, annotators])
    return pd.DataFrame({"id": rows, "annotator": annotators, "label": labels})


def _with_votes(clean: pd.DataFrame, test: pd.DataFrame, votes: pd.DataFrame) -> Tables:
    """The given label is one of the sample's votes, and the same one for every seed."""
    shuffled = votes.iloc[np.random.default_rng(0).permutation(len(votes))]
    drawn = shuffled.drop_duplicates("id").set_index("id")["label"]
    train = clean.rename(columns={"label": "true_label"})
    return Tables(pd.concat([train, drawn], axis=1), test, votes)


def _without_fine_classes(tables: Tables) -> Tables:
    """Every test question of this copy of TREC starts with its fine class, as in "dist How far"."""
    bare = tables.test["text"].str.replace(r"^[a-z]+ ([A-Z])", r"\1", regex=True)
    return replace(tables, test=tables.test.assign(text=bare))


@dataclass(frozen=True)
class RealNoiseSet:
    summary: str
    recipe: str
    # Under `real/` in the data folder, for a ready-made copy. Downloads go under `downloads/`.
    folder: str
    # On GitHub: the repository, the commit and the folder. Then each file's SHA-256.
    source: str
    files: dict[str, str]
    convert: Callable[..., Tables]
    mend: Callable[[Tables], Tables] = lambda tables: tables

    def tables(self, data_dir: Path) -> Tables:
        ready = data_dir / "real" / self.folder
        if (ready / "train.csv").is_file():
            return self.mend(_ready_made(ready))
        contents = (
            checked_file(
                data_dir / "downloads" / self.folder / name,
                f"{ADDRESS}/{self.source}/{name}",
                sha256,
            )
            for name, sha256 in self.files.items()
        )
        return self.mend(self.convert(*contents))


def _ready_made(folder: Path) -> Tables:
    if not (folder / "test.csv").is_file():
        raise UsageError(f"{folder} has train.csv but no test.csv. Add it, or remove the folder.")
    files = (folder / f"{each}.csv" for each in ("train", "test", "annotations"))
    return Tables(*(read_table_file(each) for each in files if each.is_file()))


REAL_NOISE = {
    "ag-news-n": RealNoiseSet(
        "10,000 news items, 20% mislabelled by crowd workers",
        "text",
        "ag-news",
        "hhf-hd/NoisyAG-News/94f5e5b24d49a64c0128caf90247869f991bd7c0/dataset",
        {
            "samples10000valMed.csv": (
                "b8d073074344b16bcf53357ba236bc832abe125fe4ce9dea4e5a72371f6265f7"
            ),
            "samplesTest.csv": ("24dde5bb65bdb9136d26010ae4fdc98070bed5a8ae41497978b3ffb406de4a32"),
        },
        _ag_news,
    ),
    "hausa": RealNoiseSet(
        "2,045 headlines in Hausa, 50% mislabelled by keyword rules",
        "text",
        "hausa",
        "uds-lsv/transfer-distant-transformer-african/"
        "a46ec8e90334c0fb8ee16a690af1aabf927be902/data/hausa_newsclass",
        {
            "train_clean.tsv": ("662bf8849d34f4163032afede21c2f2d103a956a6d6d6925b7a8b2577f8e5c62"),
            "train_clean_noisy_labels.tsv": (
                "6b9cedf948bc6ea1612f0a11ae52db128892152b9d2cd882fd4e4a25b2d9cb25"
            ),
            "test.tsv": ("a174e3071e4d1e4713fb73aa93de583909d3bf5231abd0d09ab6ae4087a8f79b"),
        },
        _hausa,
    ),
    "trec-weak": RealNoiseSet(
        "4,791 questions with the votes of 68 rules, 47% mislabelled",
        "text",
        "trec",
        "JerrryNie/DyGen/41902c324779157a272548a008a6e487f6d81acc/datasets/trec",
        {
            "train.json": ("92a1cfc914222003512efd69ee55bd89150bf42f35400c1325f861bfe2a0e350"),
            "test.json": ("95b1a8fbefbeda9b75b96416814dd46794872809a2295832761b2a0b7bc5de3d"),
            "label.json": ("c5b6ea0cd3a4632639df7eea02f92640ffb561dd6421d831bad7544defdb2e71"),
        },
        _trec,
        _without_fine_classes,
    ),
    "music": RealNoiseSet(
        "700 songs as 124 numbers, with the votes of 44 crowd workers",
        "table",
        "music",
        "shahanaibrahimosu/end-to-end-crowdsourcing/"
        "7653680c475ba8faa5d4a7b104b42a2a5204cef9/data/Music",
        {
            "music_genre_gold.csv": (
                "28cd73e9bf555e5847de0b0fc4c4998264d4a272d657c452edf2c93c206bda64"
            ),
            "music_genre_mturk.csv": (
                "20abf70b06d77653742125d8ae57a6b46d3e6d5e0291de4fc9c76d433cd9b834"
            ),
            "music_genre_test.csv": (
                "952b423483bef4e0aa38b628815232b600a745d028fc8dfe8addd49e616931b8"
            ),
        },
        _music,
    ),
    "sentiment-crowd": RealNoiseSet(
        "4,000 sentences of film reviews, with the votes of 192 crowd workers",
        "text",
        "sentiment",
        "fmenat/PyLearningCrowds/0edf617d0357a43b48dc53f10f4181ec0163d4db/data/Sentiment",
        {
            "Sentiment_text_train.txt": (
                "bec8026c384e895f48c18e728519aa4dd3f4a362da656623e15d40470def716d"
            ),
            "Sentiment_Z_train.txt": (
                "623ca5a651273e491bbdc39e8a49909323c15df20468780db1b26dd520ed399c"
            ),
            "answers.txt": ("fb39e4103f326a2798e5a6b7eeb1840beceb2e826a619cc19089c6a24041f82a"),
        },
        _sentiment,
    ),
}
