"""`run`, `audit`, `train` and `predict` on the user's data."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import noisy_table, picture_folder

import dat_bench
from dat_bench import UsageError


@pytest.mark.usefixtures("no_workers")
def test_without_a_clean_test_set_every_table_says_so(cli):
    noisy_table(300).drop(columns="truth").to_csv("my, data.csv", index=False)
    result = cli("run --datasets 'my, data.csv' --methods ce,coteaching --epochs 5 --seeds 2")
    assert "Scores are on 60 held-out noisy labels" in result.stdout
    runs = pd.read_csv("results/runs.csv")
    assert set(runs["noise"] + runs["test_labels"] + runs["dataset"]) == {"givennoisymy, data"}
    assert runs[["actual_rate", "detection_ap", "memorised"]].isna().all(axis=None)
    assert runs["balanced_acc_last"].between(34, 100).all()
    for each in dat_bench.write_report().tables:
        assert "held-out noisy labels" in " ".join(each.notes)
        assert "Test accuracy" not in each.heading
    assert "1 of 1 runs match exactly" in cli("verify --sample 1").output


@pytest.mark.usefixtures("no_workers")
def test_true_labels_give_detection_and_added_noise_adds(tmp_path):
    data = noisy_table(600)
    options = {"methods": "gce", "noise": ["clean", "sym:0.3"], "epochs": 5, "seeds": 1}
    runs = dat_bench.run(
        datasets=data, test=noisy_table(200, 1), out=tmp_path, quiet=True, **options
    )
    given, more = runs.to_dict("records")
    assert given["noise"] == "given"
    assert given["actual_rate"] == pytest.approx((data["label"] != data["truth"]).mean(), abs=0.03)
    assert more["actual_rate"] > given["actual_rate"] + 0.1
    assert min(given["detection_auroc"], given["detection_ap"], given["acc_last"]) > 90
    assert "average precision" in str(dat_bench.write_report(tmp_path, out=tmp_path).tables)


@pytest.mark.usefixtures("no_workers")
def test_from_an_audit_to_a_corrected_model(cli):
    data, fresh = noisy_table(600), noisy_table(300, 1, wrong=0)
    data.to_csv("data.csv", index=False)
    fresh.to_csv("test.csv", index=False, sep=";", decimal=",")
    before = Path("data.csv").read_bytes()
    assert cli("audit data.csv --out a").exit_code == 0
    suspects = pd.read_csv("a/suspects.csv")
    assert ",".join(suspects) == "id,label,suggested_label,score,flagged,review,fingerprint"
    assert sorted(suspects["id"]) == list(range(600))
    assert suspects["score"].is_monotonic_decreasing
    assert set(suspects["label"]) == {"-1", "'=SUM(A1)", "<b>ü</b>"}
    wrong = (data["label"] != data["truth"]).to_numpy()
    assert (suspects["flagged"] == wrong[suspects["id"]]).mean() > 0.95
    summary = json.loads(Path("a/summary.json").read_text())
    assert summary["noise_rate"] == pytest.approx(wrong.mean(), abs=0.04)
    assert pd.read_csv("a/transition.csv", index_col=0).sum(axis=1).round(4).tolist() == [1] * 3
    assert "<b>ü" not in Path("a/gallery.html").read_text(encoding="utf-8")

    # Saved again from a spreadsheet, it is the user's work: usable, and never overwritten.
    suspects.iloc[::-1].to_csv("a/suspects.csv", sep=";", decimal=",", encoding="utf-8-sig")
    assert "was edited" in cli("audit data.csv --out a").output
    options = {"method": "coteaching", "corrections": "a/suspects.csv", "test": "test.csv"}
    trained = dat_bench.train("data.csv", "m", epochs=6, **options)
    assert trained.val_acc > 90  # With a quarter still wrong it could not be.
    result = cli("predict m test.csv --out p.csv")
    assert f"{trained.test_acc:.2f}%" in result.stderr
    predicted = pd.read_csv("p.csv")
    hits = predicted["label"].str.lstrip("'") == fresh["truth"]
    assert 100 * hits.mean() == pytest.approx(trained.test_acc, abs=1e-3)
    assert predicted.iloc[:, 3:].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
    unlabelled = dat_bench.predict("m", fresh[["site", "c", "b", "a"]])
    assert unlabelled["confidence"].tolist() == pytest.approx(predicted["confidence"], abs=1e-5)

    for line in ("predict m test.csv --out data.csv", "train data.csv --out data.csv"):
        assert "Choose another --out" in cli(line).output
    assert Path("data.csv").read_bytes() == before
    assert "has no sample" in cli("train test.csv --corrections a/suspects.csv --out n").output


@pytest.mark.usefixtures("no_workers")
def test_a_folder_of_images_from_audit_to_prediction(cli):
    picture_folder(Path("photos"), 60)
    Path("photos/dog/7.png").rename("photos/猫/stray.png")
    audit = dat_bench.audit("photos", "a", jobs=1, epochs=15)
    first = audit.suspects.iloc[0].tolist()
    assert [*first[:3], first[4]] == ["photos/猫/stray.png", "猫", "dog", True]
    assert cli("train photos --method dat --epochs 10 --out m").exit_code == 0
    assert cli("predict m photos/猫/stray.png").stdout.splitlines()[1].split(",")[1] == "dog"
    with pytest.raises(UsageError, match="holds a table, but training had images"):
        dat_bench.predict("m", noisy_table(5))
