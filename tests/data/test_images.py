"""The user's image files, and their cache."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import picture_folder, prepared
from PIL import Image

from dat_bench import UsageError
from dat_bench.conformance.toys import blobs, finish, toy_run
from dat_bench.data.cache import cache_folder
from dat_bench.data.images import decoding
from dat_bench.data.images.pixels import Resizing, decode
from dat_bench.training import batches


@pytest.fixture
def photos(tmp_path):
    return picture_folder(tmp_path / "photos")


def pixels_of(image, path, resizing, **options):
    image.save(path, **options)
    return decode(path.read_bytes(), resizing)


@pytest.mark.parametrize(
    ("image", "suffix", "expected"),
    [
        (Image.new("L", (9, 20), 200), "png", [200] * 3),
        (Image.new("1", (4, 4), 1), "bmp", [255] * 3),
        (Image.new("RGB", (40, 9), (255, 0, 0)).convert("P"), "gif", [255, 0, 0]),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "tiff", [255, 0, 0]),
        (Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "png", [128] * 3),
        (Image.fromarray(np.full((4, 4), 257 * 100, np.uint16)), "png", [100] * 3),
    ],
)
def test_any_mode_and_size_gives_its_colour(tmp_path, image, suffix, expected):
    found = pixels_of(image, tmp_path / f"a.{suffix}", Resizing(4, 4))
    assert found.tolist() == [[expected] * 4] * 4


def test_a_photograph_is_turned_as_its_exif_says(tmp_path):
    upright = np.zeros((6, 4, 3), np.uint8)
    upright[0] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(np.rot90(upright))
    assert (pixels_of(stored, tmp_path / "a.png", Resizing(6, 4), exif=exif) == upright).all()


def test_a_list_with_windows_paths_equals_its_folder(photos, caplog):
    expected = prepared(photos).dataset
    files = sorted(photos.glob("*/*.png"))
    for litter in (".DS_Store", "猫/.DS_Store", "猫/._1.png", "猫/Thumbs.db", "dog/notes.txt"):
        (photos / litter).write_text("x")
    assert prepared(photos).dataset.fingerprint == expected.fingerprint
    assert "notes.txt" in caplog.text
    assert ".DS_Store" not in caplog.text
    for start in ("photos", r"C:\Users\me\photos", f"{photos}"):
        lines = [rf"{start}\{each.parent.name}\{each.name};{each.parent.name}" for each in files]
        (photos.parent / "l.csv").write_text("\n".join(["File;Animal", *lines]), encoding="utf-8")
        assert prepared(photos.parent / "l.csv").dataset.fingerprint == expected.fingerprint
    assert expected.class_names == ("dog", "猫")


def test_train_and_test_folders_are_plain(tmp_path):
    for seed, part in enumerate(("Train", "test")):
        picture_folder(tmp_path / part, seed=seed)
    dataset = prepared(tmp_path).dataset
    assert (len(dataset.train_labels), len(dataset.test_labels)) == (40, 40)
    with pytest.raises(UsageError, match="40 training samples with a copy in the test"):
        prepared(tmp_path / "Train", test=tmp_path / "Train")


def test_every_bad_file_is_counted_and_named(photos):
    (photos / "dog/3.png").write_bytes((photos / "dog/3.png").read_bytes()[:60])
    (photos / "dog/x.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    with pytest.raises(UsageError, match=r"(?s)2 of 41 .*3\.png: .*x\.jpg: it is no image"):
        prepared(photos)
    assert not list(cache_folder().glob("*.npy"))
    (photos / "l.csv").write_text("path,label\n" + "dog/1.png,a\ndog/gone.png,b\n" * 8)
    with pytest.raises(UsageError, match=r"row 3 \(.*gone\.png\): there is no such file"):
        prepared(photos / "l.csv", test=(["x.png"], ["a"]))
    (photos / "loose.png").write_bytes(b"")
    with pytest.raises(UsageError, match=r"loose\.png lies in no class folder"):
        prepared(photos)


def test_files_are_decoded_once_until_one_changes(photos, monkeypatch):
    calls, decode_many = [], decoding.decode_many
    monkeypatch.setattr(decoding, "decode_many", lambda *a: calls.append(1) or decode_many(*a))

    def fingerprint():
        return prepared(photos).dataset.fingerprint

    first = fingerprint()
    assert (fingerprint(), len(calls)) == (first, 1)

    for file in cache_folder().glob("*.npy"):
        file.write_bytes(file.read_bytes()[:-10])
    assert (fingerprint(), len(calls)) == (first, 2)

    # The same size, and the modification time put back.
    file, before = photos / "dog/1.png", (photos / "dog/1.png").stat()
    file.write_bytes((photos / "dog/2.png").read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint() != first
    assert len(list(cache_folder().glob("*.npy"))) == 3  # The whole, and its two parts.


def test_parallel_decoding_gives_the_same_pixels(photos, monkeypatch, tmp_path):
    alone = prepared(photos).dataset
    monkeypatch.setenv("DAT_BENCH_CACHE", str(tmp_path / "other"))
    monkeypatch.setattr(decoding, "_PARALLEL_BYTES", 0)
    monkeypatch.setattr(decoding, "_FILES_AT_ONCE", 3)
    parallel = prepared(photos).dataset
    assert parallel.fingerprint == alone.fingerprint
    assert (parallel.train_inputs == alone.train_inputs).all()


def test_workers_map_the_cache_and_get_no_copy(photos):
    dataset = prepared(photos, image_size=64).dataset
    assert len(pickle.dumps(dataset)) < dataset.train_inputs.nbytes / 50
    copy = pickle.loads(pickle.dumps(dataset))
    assert Path(copy.train_inputs.filename).parent == cache_folder()
    assert not np.shares_memory(copy.train_inputs, copy.test_inputs)


def test_a_set_too_large_for_a_card_stays_on_the_host(monkeypatch):
    dataset, gpu = blobs(), type("Gpu", (), {"total_memory": 100_000})
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: gpu)
    assert not batches.fits_on(torch.device("cuda"), dataset)
    assert all(each.is_cpu for each in batches.stored_inputs(dataset, torch.device("cuda")))
    gpu.total_memory *= 100
    assert batches.fits_on(torch.device("cuda"), dataset)


@pytest.mark.gpu
def test_streaming_changes_no_weight(monkeypatch):
    resident = finish(toy_run("dat", device="cuda"))[1]
    monkeypatch.setattr(batches, "fits_on", lambda *_: False)
    assert torch.equal(finish(toy_run("dat", device="cuda"))[1], resident)
