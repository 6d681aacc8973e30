"""A table that is saved again, cut up or edited keeps its samples, predictions and corrections."""

import csv
import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import picture_folder, prepared
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dat_bench
from dat_bench import UsageError
from dat_bench.data.tables.column_formats import TrainingTable
from dat_bench.data.tables.new_tables import NewTable

pytestmark = pytest.mark.usefixtures("no_workers")


def people(count=60):
    rng = np.random.default_rng(0)
    income = rng.integers(10_000, 90_000, count)
    return pd.DataFrame(
        {
            "income": income,
            "rate": rng.normal(3, 1, count).round(3),
            "share": rng.integers(1, 99, count) / 100,
            "since": [datetime.date(2020, 1, 1) + datetime.timedelta(int(e)) for e in income % 900],
            "town": rng.choice(["Köln", "St. Ives, Cornwall", 'the "Hub"', ""], count),
            "member": rng.random(count) < 0.5,
            "label": np.where(income + 9000 * rng.normal(size=count) > 50_000, "high", "lów"),
        }
    )


WAYS = st.fixed_dictionaries(
    {
        "suffix": st.sampled_from(
            [".csv"] * 4 + ".tsv .csv.gz .csv.zip .txt.xz .xlsx .jsonl .parquet".split()  # noqa: SIM905
        ),
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([".,", ",.", ", "]),
        "grouped": st.booleans(),
        "percent": st.booleans(),
        "dates": st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%m/%d/%y", "%d %b %Y"]),
        "gap": st.sampled_from(["", "NA", "n/a"]),
        "case": st.sampled_from([str, str.upper, str.title]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "newline": st.sampled_from(["\n", "\r\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "title": st.booleans(),
        "index": st.booleans(),
    }
)


def save(frame, stem, way):
    """As people and their programs would. Returns the options that read it."""
    path, case = Path(stem + way["suffix"]), way["case"]
    frame = frame.assign(town=frame["town"].map(case).replace("", way["gap"]))
    if way["suffix"] == ".parquet":
        frame.rename(columns=case).to_parquet(path)
    elif way["suffix"] == ".jsonl":
        rows = frame.rename(columns=case).to_dict("records")
        path.write_text("".join(json.dumps(e, default=str) + "\n" for e in rows), encoding="utf-8")
    elif way["suffix"] == ".xlsx":
        book = openpyxl.Workbook()
        for row in (*[["People"], []] * way["title"], [*map(case, frame)], *frame.to_numpy(object)):
            book.active.append(list(row))
        book.save(path)
    else:
        marks = str.maketrans(".,", way["marks"])
        forms = {"income": "," * way["grouped"], "rate": "", "share": ".0%" * way["percent"]}
        texts = {
            e: [format(v, form).translate(marks) for v in frame[e]] for e, form in forms.items()
        }
        frame = frame.assign(
            **texts, since=[each.strftime(way["dates"]) for each in frame["since"]]
        )
        frame = frame.assign(member=frame["member"].astype(str).map(case)).rename(columns=case)
        text = frame.to_csv(sep=way["separator"], quoting=way["quoting"], index=way["index"])
        text = ("People\n\n" * way["title"] + text).replace("\n", way["newline"])
        with pd.io.common.get_handle(path, "wb", compression="infer", is_text=False) as file:
            file.handle.write(text.encode(way["encoding"]))
        return path, {"encoding": way["encoding"]}
    return path, {}


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(first=WAYS, later=st.lists(WAYS, min_size=2, max_size=2), row=st.integers(0, 59))
def test_every_way_of_saving_gives_the_same_samples_and_predictions(cli, first, later, row):
    data = people()
    path, options = save(data, "train", first)
    expected, found = prepared(data).dataset, prepared(path, **options).dataset
    assert found.class_names == expected.class_names
    assert found.train_labels.tolist() == expected.train_labels.tolist()
    np.testing.assert_allclose(found.train_inputs, expected.train_inputs, atol=1e-5)

    dat_bench.train(path, "model", method="gce", epochs=1, precision="fp32", quiet=True, **options)
    answers = dat_bench.predict("model", data, quiet=True)["p_high"].to_numpy()
    for way, rows in ((first, [row]), (later[0], slice(None)), (later[1], [row])):
        path, options = save(data.iloc[rows].drop(columns="label"), "later", way)
        try:
            found = dat_bench.predict("model", path, quiet=True, **options)["p_high"]
        except UsageError as error:
            # Written as in training, it is never in doubt.
            assert way != first and "day or its month" in str(error)  # noqa: PT017, PT018
        else:
            assert found.to_numpy() == pytest.approx(answers[rows], abs=1e-5)


def reread(training, later, separator="\t"):
    frame = pd.DataFrame({"x": training}, dtype="string")
    frame.attrs["separator"] = separator
    _, form = TrainingTable(frame, str).read("x")
    frame = pd.DataFrame({"x": later})
    frame.attrs["separator"] = separator
    return NewTable(frame, str, {"x": form}).read("x").tolist()


@pytest.mark.parametrize(
    ("training", "cell", "expected"),
    [
        (["12.500", "1.200.000"], "85.000", 85_000),
        (["12.500", "1.200.000"], "85,000", 85_000),
        (["0,5", "2.000,5"], "1.250", 1250),
        (["0,5", "2.000,5"], "1,250", 1.25),
        (["0.5", "2.25"], "1,250", 1.25),
        (["0", "7", "90000"], "1,250", 1250),
        (["10%", "35%"], 0.25, 25),
        (["10%", "35%"], "25", 25),
        (["0.1", "0.35"], "25%", 0.25),
        (["13/01/1970", "02/01/1970"], "03/01/1970", 2),
        (["01/13/1970", "01/02/1970"], "03/01/1970", 59),
        (["01/13/1970", "01/02/1970"], "1970-01-03", 2),
    ],
)
def test_a_lone_cell_is_read_as_training_read_its_column(training, cell, expected):
    assert reread(training, [cell]) == [expected]


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [
        (["0,5", "2.000,5"], ["1.250", "0.75"], "decimal comma or a thousands separator"),
        (["13/01/1970"], ["03/01/1970", "01/20/1970"], "its day or its month"),
        (["13.01.1970"], ["03/01/1970"], "its day or its month"),
        (["1970-01-13"], ["03/01/1970"], "its day or its month"),
        (["1970-01-13"], ["25581"], "is not a date"),
        (["1970-01-13"], [25581], "is not a date"),
        (["0.5"], ["1970-01-13"], "is not a number"),
    ],
)
def test_a_cell_that_has_become_doubtful_is_refused(training, later, message):
    with pytest.raises(UsageError, match=message):
        reread(training, later)


def test_columns_may_differ_in_their_decimal_marks():
    frame = pd.DataFrame({"a": ["1,234,567", "1,234"], "b": ["2,5", "0,5"]})
    formats = {each: TrainingTable(frame, str).read(each)[1] for each in frame}
    assert NewTable(frame, str, formats).read("a").tolist() == [1_234_567, 1234]


def test_categories_that_a_spreadsheet_respelled_are_known(tmp_path):
    rng = np.random.default_rng(0)
    train = people().assign(rooms=rng.choice(["01", "02", "3+"], 60))
    dat_bench.train(train, tmp_path / "m", method="gce", epochs=1)
    some = train[train["rooms"] != "3+"]
    resaved = some.assign(rooms=some["rooms"].astype(float), member=some["member"].astype(int))
    before, after = (dat_bench.predict(tmp_path / "m", each) for each in (some, resaved))
    assert before.equals(after)


@pytest.fixture
def audited(cli):
    """A table sorted by label, of which the audit's list, as edited, flags six rows."""
    data = people(200).sort_values("label", kind="stable", ignore_index=True)
    data.to_csv("data.csv")
    suspects = dat_bench.audit("data.csv", ignore_columns="town").suspects
    suspects = suspects.assign(
        flagged=suspects["id"].isin(range(10, 70, 10)), suggested_label="lów"
    )
    suspects.to_csv("suspects.csv", index=False)
    return data, suspects, set(data["income"][10:70:10])


def corrected_incomes(data, file="suspects.csv", **options):
    data.reset_index(drop=True).to_csv("edited.csv", **options)
    test = people(7).assign(rate=9.5)
    dataset = prepared("edited.csv", corrections=file, test=test).dataset
    return set(data["income"][np.array(dataset.class_names)[dataset.train_labels] != data["label"]])


def test_corrections_follow_their_rows(audited, caplog):
    data, suspects, incomes = audited
    assert corrected_incomes(data[1:]) == incomes
    assert corrected_incomes(data.iloc[::-1, ::-1], sep=";", decimal=",") == incomes
    suspects[suspects["flagged"]].to_excel("some.xlsx")
    assert corrected_incomes(pd.concat([data[:5], data]), "some.xlsx") == incomes

    edited = data.drop(10)
    edited.loc[20, "label"] = "lów"
    assert corrected_incomes(edited) == set(data["income"][30:70:10])
    assert "1 correction (the sample is gone" in caplog.text
    with pytest.raises(UsageError, match="6 of the 6 flagged are missing"):
        corrected_incomes(data.assign(rate=data["rate"] + 1))


def test_row_numbers_alone_must_fit_every_row(audited):
    data, suspects, incomes = audited
    suspects.drop(columns="fingerprint").to_csv("suspects.csv", index=False)
    assert corrected_incomes(data) == incomes
    for edited in (data[1:], data[::-1]):
        with pytest.raises(UsageError, match="might land on other rows"):
            corrected_incomes(edited)


def test_corrections_follow_images_that_were_renamed(cli):
    picture_folder(Path("photos")), picture_folder(Path("test"), seed=1)
    suspects = dat_bench.audit("photos", epochs=1).suspects
    flagged = suspects["id"] == str(Path("photos/dog/0.png"))
    suspects.assign(flagged=flagged, suggested_label="猫").to_csv("s.csv", index=False)
    Path("photos/dog/0.png").rename("photos/dog/z.png")
    Path("photos/dog/1.png").rename("photos/dog/0.png")
    labels = prepared("photos", corrections="s.csv", test="test").dataset.train_labels
    assert labels[:20].tolist() == [0] * 19 + [1]
