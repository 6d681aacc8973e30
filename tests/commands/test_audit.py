"""What `audit` takes beside the data, and what it finds beside wrong labels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import noisy_table
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.svm import LinearSVC

import dat_bench
from dat_bench import UsageError

DATA = noisy_table(300)
NAMES = sorted(set(DATA["label"]))
PROBABILITIES = 0.05 + 0.85 * (DATA["truth"].to_numpy()[:, None] == NAMES)
WRONG = sorted(np.flatnonzero(DATA["label"] != DATA["truth"]))


def flagged(suspects):
    return sorted(suspects["id"][suspects["flagged"]])


def test_its_own_probabilities_give_the_same_audit(cli):
    DATA.to_csv("data.csv", index=False)
    cli("audit data.csv --out a")
    assert cli("audit data.csv --pred-probs a/probabilities.npy --out b").exit_code == 0
    assert Path("a/suspects.csv").read_bytes() == Path("b/suspects.csv").read_bytes()
    assert "is an input" in cli("audit data.csv --pred-probs a/probabilities.npy --out a").stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv("p.csv", index=False),
        lambda table: table.iloc[:, ::-1].add_prefix("p_").to_csv("p.csv", sep=";", decimal=","),
        lambda table: table.to_csv("p.csv", header=False, index=False),
        lambda table: table.set_axis(range(3), axis=1).to_csv("p.csv", index=False),
    ],
)
def test_probabilities_need_only_the_labels(cli, save):
    DATA[["label"]].to_csv("labels.csv", index=False)
    save(pd.DataFrame(PROBABILITIES, columns=NAMES))
    assert cli("audit labels.csv --pred-probs p.csv").exit_code == 0
    assert flagged(pd.read_csv("audit/suspects.csv")) == WRONG


def test_probabilities_as_arrays():
    assert flagged(dat_bench.audit(DATA["label"], pred_probs=PROBABILITIES).suspects) == WRONG
    numbers = [NAMES.index(each) + 1 for each in DATA["label"]]
    found = dat_bench.audit(numbers, pred_probs=np.pad(PROBABILITIES, ((0, 0), (1, 0))))
    assert flagged(found.suspects) == WRONG
    together = pd.DataFrame(PROBABILITIES, columns=NAMES).assign(label=DATA["label"])
    assert flagged(dat_bench.audit(pred_probs=together).suspects) == WRONG


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"pred_probs": PROBABILITIES[1:]}, "each of the 300 samples"),
        ({"pred_probs": PROBABILITIES[:, 1:]}, "2 columns, for the 3 classes"),
        ({"pred_probs": np.log(PROBABILITIES)}, "take the softmax"),
        ({"pred_probs": PROBABILITIES * np.nan}, "sample 0"),
        ({"pred_probs": pd.DataFrame(PROBABILITIES, columns=[*"xyz"])}, "after the classes"),
        ({"pred_probs": PROBABILITIES, "frozen": True}, "takes no --frozen"),
        ({"classifier": LinearSVC()}, "predict_proba"),
    ],
)
def test_refusals(options, fault):
    with pytest.raises(UsageError, match=fault):
        dat_bench.audit(DATA, **options)


def test_any_classifier_is_cross_validated():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 30))
    labels = (np.abs(features[:, 0]) > 0.7) ^ (np.arange(400) < 30)
    boosting = HistGradientBoostingClassifier(max_iter=15, max_depth=2)
    found = dat_bench.audit((features, labels), classifier=boosting)
    assert (found.suspects["id"][:30] < 30).mean() > 0.8
    assert not hasattr(boosting, "classes_")


def test_verdicts_give_an_unbiased_rate(cli):
    DATA.to_csv("data.csv", index=False)
    cli("audit data.csv")
    sample = pd.read_csv("audit/sample.csv")
    assert "no verdict" in cli("audit data.csv --checked audit/sample.csv").stderr
    rows = DATA.iloc[sample["id"]].reset_index()
    wrong = rows["label"] != rows["truth"]
    sample["verdict"] = wrong.map({True: "Wrong", False: "right"}).where(
        sample.index < 50, rows["truth"]
    )
    sample[:150].sort_values("id").to_csv("audit/sample.csv", sep=";", index=False)
    assert "It rests on 150 verdicts" in cli("audit data.csv --checked audit/sample.csv").stdout
    summary = json.loads(Path("audit/summary.json").read_text())
    assert summary["noise_rate"] == pytest.approx(wrong[:150].mean(), abs=1e-6)
    assert summary["noise_rate_low"] < len(WRONG) / 300 < summary["noise_rate_high"]
    assert "Wrong" in Path("audit/sample.csv").read_text(encoding="utf-8")

    top = pd.read_csv("audit/suspects.csv")[:50].assign(verdict="wrong")
    for checked, fault in (
        (top, "not in the random sample"),
        (sample.assign(verdict="hm"), "neither"),
    ):
        with pytest.raises(UsageError, match=fault):
            dat_bench.audit("data.csv", checked=checked)


def test_duplicates_outliers_and_the_test_set(tmp_path):
    train = DATA.drop(columns="truth")
    train.loc[1] = train.loc[0].replace(train["label"][0], "<b>ü</b>")
    train.loc[2, ["a", "b", "c"]] = 30, -30, 30
    train.to_csv(tmp_path / "train.csv", index=False)
    pd.concat([noisy_table(9, 1), train[5:6]])[[*"abc", "site"]].to_csv(tmp_path / "test.csv")
    found = dat_bench.audit(tmp_path)
    exact = found.duplicates.query("kind == 'exact'")[["part", "id", "conflict", "in_test"]]
    assert exact.to_numpy().tolist() == [
        ["train", 0, True, False],
        ["train", 1, True, False],
        ["train", 5, False, True],
        ["test", 9, False, True],
    ]
    assert (len(found.suspects), found.outliers["id"][0]) == (300, 2)
    (tmp_path / "test.csv").write_text("other,columns\n1,2\n")
    assert "test set was not searched" in dat_bench.audit(tmp_path).remarks[-1]
