"""Ordinary files and folders: the right thing is read, or the cause of the doubt is named."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import picture_folder, prepared
from PIL import Image

from dat_bench import UsageError
from dat_bench.data.tables.table_files import read_table_file

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _here(cli):
    """Every test has an empty folder."""


def saved(text, name="t.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def table(labels, **columns):
    labels = np.resize(labels, 60)
    return pd.DataFrame({"mass": np.sin(np.arange(60)).round(3), **columns, "label": labels})


def classes_of(data, **options):
    return prepared(data, **options).dataset.class_names


@pytest.mark.parametrize(
    "parts",
    [
        ("Training", "Testing"),
        ("seg_train/seg_train", "seg_test/seg_test", "seg_pred"),
        ("train", "test", "unlabelled"),
        ("train_set", "Validation"),
        ("train2017", "val2017"),
        ("archive/train", "archive/valid"),
    ],
)
def test_part_folders_are_no_classes(parts):
    for seed, part in enumerate(parts):
        picture_folder(Path("data", part), 10 - seed, seed)
    dataset = prepared("data").dataset
    assert (dataset.class_names, len(dataset.train_labels)) == (("dog", "猫"), 20)
    assert (len(dataset.test_labels), dataset.noisy_test) == (18, False)


def test_a_class_may_be_called_train_but_a_lone_part_is_refused():
    picture_folder(Path("a")).joinpath("dog").rename("a/train")
    assert classes_of("a") == ("train", "猫")
    for folder, parts in {"b": ("train", "more"), "c": ("fold1", "fold2")}.items():
        for part in parts:
            picture_folder(Path(folder, part), 2)
        with pytest.raises(UsageError, match="looks like a part of a data set"):
            prepared(folder)


@pytest.mark.parametrize("labels", [None, "", -1])
def test_a_test_part_with_no_labels_is_passed_over(labels, caplog):
    Path("data").mkdir()
    table(["a", "b"]).to_csv("data/train.csv", index=False)
    test = table([labels], mass=RNG.normal(size=60))
    test.dropna(axis=1).to_csv("data/test.csv", index=False)
    assert prepared("data").dataset.noisy_test
    assert "test.csv (it has no labels)" in caplog.text
    test.assign(label="a")[:7].to_csv("data/val.csv", index=False)
    assert len(prepared("data").dataset.test_labels) == 7
    with pytest.raises(UsageError, match=r"no labels|is empty|unknown to training"):
        prepared("data/train.csv", test="data/test.csv")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("x y species", "species"),
        ("X Y class", "class"),
        ("x y", "y"),
        ("a b y", "y"),
        ("a category target", "target"),
        ("x y z activity", None),
        ("x y category", None),
        ("a class diagnosis", None),
    ],
)
def test_the_label_column_is_plain_or_asked_for(columns, expected):
    names = columns.split()
    frame = pd.DataFrame(
        {each: [f"{at}{e}" for e in RNG.integers(4, size=60)] for at, each in enumerate(names, 1)}
    )
    if expected:
        assert classes_of(frame)[0] == f"{names.index(expected) + 1}0"
    else:
        with pytest.raises(UsageError, match="--label-column"):
            prepared(frame)


@pytest.mark.parametrize(
    "labels",
    [
        ("1,000", "5,000"),
        ("0.0", "1.0"),
        ("007", "7"),
        ("1.1", "1.10"),
        ("mild", "none"),
        ("+", "-"),
    ],
)
def test_labels_stay_as_they_are_written(labels):
    table(labels).to_csv("t.csv", index=False)
    assert classes_of("t.csv") == labels


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        *(((0, 1, gap), "row 4: a label is empty") for gap in ("NA", "None", ".", "-")),
        *(
            (("a", "b", gap), "row 4: a label is empty")
            for gap in ("NA", "nan", "#N/A", "NULL", "?")
        ),
        (("250", "401.9", "250.0"), r"'250' .* and '250\.0' .* differ only"),
    ],
)
def test_a_missing_or_doubtful_label_is_refused(labels, message):
    table(labels).to_csv("t.csv", index=False)
    with pytest.raises(UsageError, match=message):
        prepared("t.csv")


def test_another_spelling_of_a_label_is_known_in_a_later_file():
    table(["007", "1,000"], true_label=np.resize(["7.0", "1000"], 60)).to_csv("t.csv", index=False)
    dataset = prepared("t.csv", test=table([1000, 7], mass=RNG.normal(size=60))).dataset
    assert dataset.class_names == ("007", "1,000")
    assert (dataset.true_labels[:2].tolist(), dataset.test_labels[:2].tolist()) == ([0, 1], [1, 0])


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("closed", [None, 11, 200])
def test_a_stray_quote_swallows_no_row(separator, column, closed):
    rows = [[f"k{at % 3}", f"{at / 7:.2f}", "ab"[at % 2]] for at in range(300)]
    rows[10][column] = '"odd'
    if closed:
        rows[closed][column] += ' 5"'
    lines = [separator.join(each) for each in (["kind", "mass", "label"], *rows)]
    assert read_table_file(Path(saved("\n".join(lines)))).to_numpy().tolist() == rows
    # Beside quotes that are meant, it is no longer plain.
    lines[5] = separator.join([f'"x{separator}y"', "1", "a"])
    with pytest.raises(UsageError, match="row 12: a quotation mark"):
        read_table_file(Path(saved("\n".join(lines))))


def test_a_cell_may_hold_line_breaks():
    frame = pd.DataFrame(
        {"text": ['Well, then.\nNo, "never".\nYes, so', "short"] * 9, "label": "a"}
    )
    for columns in (["text", "label"], ["label", "text"]):
        frame[columns].to_csv("t.csv", index=False)
        assert read_table_file(Path("t.csv"))["text"].tolist() == frame["text"].tolist()


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_table_with_no_header_loses_no_row(separator):
    table(["y", "n"], age=range(0, 600, 10)).to_csv(
        "t.txt", index=False, header=False, sep=separator
    )
    with pytest.raises(UsageError, match="column 1, column 2, column 3"):
        prepared("t.txt")
    assert prepared("t.txt", label_column="column 3").summary.heading.startswith(
        "t.txt: 60 samples"
    )


def test_a_title_is_told_from_a_first_row_with_gaps():
    frame = table(["a", "b"], age=range(60))
    assert (
        len(read_table_file(Path(saved(",,a\n" + frame.to_csv(index=False, header=False))))) == 61
    )
    sheet = read_table_file(
        Path(saved("# Animals\n# Monday, at noon\n" + frame.to_csv(index=False)))
    )
    assert (list(sheet), len(sheet)) == (list(frame), 60)
    frame.to_excel("t.xlsx", index=False, header=False, startrow=3, startcol=2)
    assert classes_of("t.xlsx", label_column=3) == ("a", "b")


def test_a_header_may_be_numbers_and_may_be_repeated():
    frame = table(["a", "b"]).rename(columns={"mass": "400.5"})
    text = frame.to_csv(index=False)
    sheet = read_table_file(Path(saved(text + text)))
    assert (list(sheet), len(sheet)) == (["400.5", "label"], 120)


@pytest.fixture
def listed():
    """The fingerprint of a folder of images, and the same images numbered in another."""
    files = sorted(picture_folder(Path("photos")).glob("*/*"))
    Path("my images").mkdir()
    for at, file in enumerate(files):
        Path(f"my images/{7 * at:05}.png").write_bytes(file.read_bytes())
    rows = [(f"{7 * at:05}", each.parent.name) for at, each in enumerate(files)]
    expected = prepared("photos").dataset.fingerprint
    Path("photos").rename(".photos")
    return expected, rows


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "my images/{}.png {}"),
        ("path label\n", "my images/{}.png  {}"),
        ("", "my images/{}.png,{}"),
        ("", "{1}\tmy images/{0}.png"),
        ("file,label\n", "{}.png,{}"),
        ("image,label\n", "{},{}"),
        ("id,label\n", "{},{}"),
        ("image_id,sex,label\n", "{},f,{}"),
        ("image,label\n", "my images/{},{}"),
    ],
)
def test_lists_of_images(listed, header, line):
    expected, rows = listed
    text = header + "".join(line.format(*each) + "\n" for each in rows)
    assert prepared(saved(text, "list.txt")).dataset.fingerprint == expected


def test_images_in_parquet_and_numbers_that_lost_their_zeros(listed):
    expected, rows = listed
    frame = pd.DataFrame(rows, columns=["image", "label"])
    content = [Path(f"my images/{each}.png").read_bytes() for each in frame["image"]]
    for images in (
        content,
        [{"bytes": e, "path": None} for e in content],
        frame["image"].astype(int),
    ):
        frame.assign(image=images).to_parquet("t.parquet")
        assert prepared("t.parquet").dataset.fingerprint == expected

    Path("masks").mkdir()
    Path("masks/00007.png").touch()
    with pytest.raises(UsageError, match=r"row 1: '7' may be masks/00007\.png and my images/"):
        prepared("t.parquet")
    Path("far").mkdir()
    frame.to_csv("far/t.csv", index=False)
    with pytest.raises(UsageError, match="Write each path with its suffix"):
        prepared("far/t.csv")


def test_an_encoding_is_passed_on(cli):
    frame = table(["é", "ü"])
    for encoding in ("cp1252", "utf-16"):
        frame.to_csv("t.csv", index=False, encoding=encoding)
        assert "--encoding" in cli("audit t.csv").stderr
        assert classes_of("t.csv", encoding=encoding) == ("é", "ü")
    assert "Bad --encoding 'nonsense'" in cli("audit t.csv --encoding nonsense").stderr


def test_a_workbook_has_one_table(caplog):
    book = openpyxl.Workbook()
    book.active.append(["Some notes"])
    for title in ("first", "second"):
        sheet = book.create_sheet(title)
        for row in (["Animals"], [], ["mass", "label"], *table(["a", "b"]).to_numpy().tolist()):
            sheet.append(row)
    book.save("t.xlsx")
    with pytest.raises(UsageError, match="tables in the sheets first, second"):
        prepared("t.xlsx")
    book["second"].sheet_state = "hidden"
    book["first"]["B9"] = None
    book.save("t.xlsx")
    with pytest.raises(UsageError, match="row 9: a label is empty"):
        prepared("t.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", b'{"a": 1}\n\n[1]\n', "row 3: it is not one JSON object"),
        ("t.jsonl", b'{"a": 1, "label": 1}\n{"a": 1, "label": [1, 2]}', "row 2: .* holds a list"),
        ("t.csv.gz", b"a,label\n", "Cannot read t.csv.gz"),
        ("t.csv.zip", b"a,label\n", "Cannot read t.csv.zip"),
    ],
)
def test_a_damaged_file_is_named(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        prepared(name)


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("dat_bench.data.tables.table_files.MOST_BYTES", 5000)
    pd.concat([table(["a", "b"])] * 50).to_csv("t.csv.xz")
    with pytest.raises(UsageError, match="which is the limit"):
        prepared("t.csv.xz")


@pytest.mark.parametrize("outliers", [1, 80])
@pytest.mark.parametrize("value", [999_999, -9999, 1e300])
def test_outliers_leave_the_rest_of_their_column_alone(outliers, value):
    dose = np.sin(np.arange(400))
    frame = pd.DataFrame(
        {"dose": np.where(np.arange(400) < outliers, value, dose), "y": [0, 1] * 200}
    )
    [feature] = prepared(frame).preprocessing.features
    assert (feature.mean, feature.deviation) == pytest.approx((0, dose.std()), abs=0.07)


def colour_png(pixels):
    """Pillow cannot write 16-bit colour."""
    height, width, _ = pixels.shape
    rows = b"".join(b"\0" + each.astype(">u2").tobytes() for each in pixels)
    header = struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    packed = (struct.pack(">I", len(e) - 4) + e + struct.pack(">I", zlib.crc32(e)) for e in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


@pytest.mark.parametrize(
    ("factor", "offset", "colour"),
    [(1, 0, False), (4095 / 255, 0, False), (257, 0, False), (1, 30_000, False), (1, 0, True)],
)
def test_16_bit_images_keep_their_contrast(factor, offset, colour):
    counts = RNG.integers(200, size=(40, 8, 8, 3 if colour else 1))
    counts[:, 0] = 0
    for at, pixels in enumerate(counts):
        deep = (pixels * factor + offset).round().astype(np.uint16)
        deep[0, 0] = 65_535  # A hot pixel, which in colour is three values.
        deep[0, 0, 1:] = 0
        if colour:
            content = colour_png(deep)
        else:
            Image.fromarray(deep[..., 0]).save(file := io.BytesIO(), "TIFF")
            content = file.getvalue()
        Path(f"deep/{at // 20}").mkdir(parents=True, exist_ok=True)
        Path(f"deep/{at // 20}/{at:02}.png").write_bytes(content)
    picture_folder(Path("other"), 1)
    Path("other/dog").rename("other/0"), Path("other/猫").rename("other/1")
    found = prepared("deep", test="other").dataset.train_inputs
    assert (found[:, 1:] == counts[:, 1:]).all()


def test_every_command_first_says_what_it_understood(cli, no_workers):
    frame = table(["a", "b"], id=range(60), site=RNG.choice(["n", "s"], 60), note="x")
    saved("Animals\n" + frame.to_csv(index=False))
    flags = "--epochs 1 --ignore-columns note"
    expected = [
        "t.csv: 60 samples in 2 classes (a, b).",
        "  Labels: column 'label'.",
        "  Features: mass (numbers); site (categories).",
        "  Left out: note (ignored).",
        "  Left out: the title above row 2.",
        "  Left out: id (named like an id).",
    ]
    for line in (
        "run --dry-run --datasets",
        "tune --dry-run --datasets",
        "audit",
        "train --out m --method ce",
    ):
        assert cli(f"{line} t.csv {flags}").stderr.splitlines()[:6] == expected
    frame.assign(site="east").to_csv("new.csv", index=False)
    told = cli("predict m new.csv").stderr
    assert told.startswith("new.csv: 60 samples, for the classes a, b.\n  Labels: column 'label'.")
    assert "60 values of site (new" in told
