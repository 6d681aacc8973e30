"""A corrected copy of the data, in its own format."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import picture_folder, prepared

import dat_bench
from dat_bench import UsageError

TABLE = pd.DataFrame(
    {
        "code": [f"{at:03}" for at in range(24)],
        "label": ["cat", "=dog", "a, b"] * 8,
        "size": np.arange(24) ** 2 / 8,
        "note": ['say "hi";\nbye', "é", ""] * 8,
    }
)
EXPECTED = TABLE.assign(label=["=dog", "a, b", *TABLE["label"][2:]]).drop([3, 4, 23])


@pytest.fixture(autouse=True)
def _in_its_folder(cli):
    pass


def corrected(data, out, count=24, dropped=(3, 4, 23), **options):
    """The first two samples each take the next one's label."""
    classes = options.pop("classes", 3)
    uniform = np.full((count, classes), 1 / classes)
    listed = dat_bench.audit(data, pred_probs=uniform, quiet=True, **options).suspects
    listed = listed.sort_values("id", ignore_index=True)
    changes = {"flagged": listed.index < 2, "drop": listed.index.isin(dropped)}
    listed.assign(suggested_label=np.roll(listed["label"], -1), **changes).to_csv("c.csv")
    return dat_bench.apply(data, "c.csv", out, quiet=True, **options)


@pytest.mark.parametrize(
    ("name", "encoding", "written"),
    [
        ("t.csv", "utf-8", lambda table: table.to_csv(index=False)),
        ("t.csv", "utf-16", lambda table: table.to_csv(index=False, quoting=1)),
        (
            "t.csv",
            "cp1252",
            lambda table: table.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        ),
        (
            "t.tsv",
            "utf-8",
            lambda table: "\ufeffPets\n\n" + table.to_csv(sep="\t", index=False) + "\n",
        ),
        ("t.csv.gz", "utf-8", lambda table: table.to_csv(index=False)),
    ],
)
def test_a_text_file_differs_only_where_it_is_corrected(name, encoding, written):
    opened = gzip.open if name.endswith(".gz") else open
    with opened(name, "wb") as file:
        file.write(written(TABLE).encode(encoding))
    before = Path(name).read_bytes()
    applied = corrected(name, f"new/{name}", encoding=encoding)
    with opened(applied.path, "rb") as file:
        assert file.read() == written(EXPECTED).encode(encoding)
    assert (applied.relabelled, applied.dropped, Path(name).read_bytes()) == (2, 3, before)


@pytest.mark.parametrize("codes", [None, {"cat": 7, "=dog": 8, "a, b": 9}])
@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx"])
def test_other_tables_keep_their_types(suffix, codes):
    table, expected = (e.assign(label=e["label"].map(codes or str)) for e in (TABLE, EXPECTED))
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in [[], [None, *table.columns], *([None, *each] for each in table.to_numpy())]:
            book.active.append(row)
        for cell in book.active["C"]:
            cell.data_type = cell.data_type.replace("f", "s")
        book.create_sheet("about")["A1"] = "mine"
        book.save("t.xlsx")
    else:
        table.to_parquet("t.parquet"), table.to_json("t.jsonl", orient="records", lines=True)
    out = corrected(f"t.{suffix}", f"u.{suffix}").path
    found = {
        "jsonl": lambda: pd.read_json(out, lines=True, dtype=False),
        "parquet": lambda: pd.read_parquet(out),
        "xlsx": lambda: pd.read_excel(
            out, engine="openpyxl", header=1, usecols="B:E", dtype=object, na_filter=False
        ),
    }[suffix]()
    assert found.to_dict("list") == expected.to_dict("list")
    assert suffix != "xlsx" or openpyxl.load_workbook(out)["about"]["A1"].value == "mine"


def test_an_npz_keeps_its_test_part():
    inputs, labels = np.arange(48.0).reshape(24, 2), np.arange(24, dtype=np.uint8) % 3
    np.savez("t.npz", x_train=inputs, y_train=labels, x_test=-inputs, y_test=labels)
    with np.load(corrected("t.npz", "u.npz").path) as found:
        assert (found["y_train"][:4].tolist(), found["y_train"].dtype) == ([1, 2, 2, 2], np.uint8)
        assert np.array_equal(found["x_train"], np.delete(inputs, [3, 4, 23], 0))
        assert np.array_equal(found["y_test"], labels)


def test_images_move_between_the_class_folders_of_a_copy():
    picture_folder(Path("photos/train"), 2), picture_folder(Path("photos/test"), 1)
    corrected("photos", "clean", 4, [2], classes=2)

    def files(folder):
        return {each.relative_to(folder).as_posix() for each in Path(folder).rglob("*.png")}

    assert len(files("photos")) == 6
    assert files("clean/train") == {"dog/0.png", "猫/1.png", "猫/1-dog.png"}
    assert (
        Path("clean/train/猫/1-dog.png").read_bytes() == Path("photos/train/dog/1.png").read_bytes()
    )
    assert files("clean/test") == files("photos/test")


def test_a_list_of_paths_and_labels():
    picture_folder(Path("my photos"), 3)

    def listed(*labels):
        return "".join(f"my photos/dog/{at}.png  {each}\n" for at, each in enumerate(labels))

    Path("list.txt").write_text(listed("a", "b", "a"))
    assert corrected("list.txt", "new.txt", 3, [], classes=2).path.read_text() == listed(
        "b", "a", "a"
    )


def test_nothing_of_the_user_s_is_replaced():
    TABLE.to_csv("t.csv", index=False)
    Path("mine.csv").write_text("mine")
    refusals = {
        "t.csv": "is an input",
        "c.csv": "is an input",
        "mine.csv": "stays",
        "t.xlsx": "end in",
    }
    for out, fault in refusals.items():
        with pytest.raises(UsageError, match=fault):
            corrected("t.csv", out)
    with pytest.raises(UsageError, match="new folder outside"):
        corrected(picture_folder(Path("photos"), 2), "photos/clean", 4, [], classes=2)


def test_training_leaves_dropped_samples_out():
    TABLE.to_csv("t.csv", index=False)
    corrected("t.csv", "u.csv")
    found = prepared("t.csv", corrections="c.csv", test=TABLE.assign(size=-1), keep_columns="note")
    assert len(found.dataset.train_labels) == 21
