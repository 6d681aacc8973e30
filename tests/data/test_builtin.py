import gzip
import hashlib
import pickle
import shutil
import struct
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from torchvision import datasets

from dat_bench import UsageError
from dat_bench.data.builtin import load_dataset
from dat_bench.data.splits import make_split

RNG = np.random.default_rng(0)
LABELS = RNG.choice(5, 1000, p=[0.5, 0.3, 0.15, 0.049, 0.001])


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture
def mnist_mirror(tmp_path, monkeypatch, served):
    """A tiny MNIST in the real file format, served from a folder."""
    mirror = tmp_path / "mirror"
    mirror.mkdir()
    images = RNG.integers(256, size=(30, 28, 28), dtype=np.uint8)
    labels = np.arange(30, dtype=np.uint8) % 10
    for part, rows in (("train", slice(20)), ("t10k", slice(20, 30))):
        for name, array in (("images-idx3", images[rows]), ("labels-idx1", labels[rows])):
            header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            (mirror / f"{part}-{name}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes())
            )
    monkeypatch.setattr(datasets.MNIST, "mirrors", [f"{served}/mirror/"])
    monkeypatch.setattr(datasets.MNIST, "resources", [(f.name, md5(f)) for f in mirror.iterdir()])
    return mirror, images


def test_mnist_is_downloaded_once_by_many_and_then_found(mnist_mirror, tmp_path, monkeypatch):
    mirror, images = mnist_mirror
    fetched, retrieve = [], datasets.utils._urlretrieve

    def slowly(url, *args):
        fetched.append(url)
        time.sleep(0.05)
        retrieve(url, *args)

    monkeypatch.setattr(datasets.utils, "_urlretrieve", slowly)
    with ThreadPoolExecutor(4) as threads:
        loaded = list(threads.map(load_dataset, ["mnist"] * 4, [tmp_path / "data"] * 4))
    assert len(fetched) == 4  # One for each file.
    assert len({each.fingerprint for each in loaded}) == 1

    shutil.rmtree(mirror)
    monkeypatch.setenv("DAT_BENCH_DATA", str(tmp_path / "data"))
    dataset = load_dataset("mnist")
    assert dataset.input_shape == (1, 28, 28)
    assert (dataset.test_inputs[..., 0] == images[20:]).all()


def test_missing_and_offline_says_which_files_go_where(mnist_mirror, tmp_path):
    shutil.rmtree(mnist_mirror[0])
    with pytest.raises(UsageError, match=r"train-images-idx3-ubyte.*MNIST.raw.*--data-dir"):
        load_dataset("mnist", tmp_path / "data")


def test_archives_put_there_by_hand_serve_offline(mnist_mirror, tmp_path):
    shutil.move(mnist_mirror[0], tmp_path / "raw")
    (tmp_path / "MNIST").mkdir()
    shutil.move(tmp_path / "raw", tmp_path / "MNIST")
    assert len(load_dataset("mnist", tmp_path).train_labels) == 20


def test_changed_data_changes_the_fingerprint_and_cut_data_is_refused(mnist_mirror, tmp_path):
    before = load_dataset("mnist", tmp_path).fingerprint
    file = tmp_path / "MNIST/raw/train-images-idx3-ubyte"
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert load_dataset("mnist", tmp_path).fingerprint != before
    file.write_bytes(content[:500])
    with pytest.raises(UsageError, match="damaged"):
        load_dataset("mnist", tmp_path)


@pytest.mark.parametrize(("name", "key"), [("cifar10", "labels"), ("cifar100", "fine_labels")])
def test_cifar_archives_load_with_channels_last(name, key, tmp_path, monkeypatch, served):
    source = getattr(datasets, name.upper())
    folder = tmp_path / source.base_folder
    folder.mkdir()
    planes = RNG.integers(256, size=(4, 3, 32, 32), dtype=np.uint8)

    def write(file, content):
        (folder / file).write_bytes(pickle.dumps(content))
        return [file, md5(folder / file)]

    for files in ("train_list", "test_list"):
        batch = {"data": planes.reshape(4, -1), key: [3, 1, 4, 1]}
        monkeypatch.setattr(source, files, [write(f, batch) for f, _ in getattr(source, files)])
    _, checksum = write(source.meta["filename"], {source.meta["key"]: ["a"]})
    monkeypatch.setattr(source, "meta", source.meta | {"md5": checksum})
    archive = tmp_path / source.filename
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, folder.name)
    monkeypatch.setattr(source, "tgz_md5", md5(archive))
    monkeypatch.setattr(source, "url", f"{served}/{archive.name}")

    dataset = load_dataset(name, tmp_path / "data")
    assert len(dataset.train_labels) == 4 * len(source.train_list)
    assert dataset.test_labels.tolist() == [3, 1, 4, 1]
    assert (dataset.test_inputs == planes.transpose(0, 2, 3, 1)).all()


def test_digits_has_a_fixed_balanced_test_set():
    dataset = load_dataset("digits")
    assert (len(dataset.train_labels), len(dataset.test_labels)) == (1347, 450)
    assert np.ptp(np.bincount(dataset.test_labels)) <= 3
    assert (dataset.train_inputs.min(), dataset.train_inputs.max()) == (0, 1)
    assert not np.shares_memory(dataset.train_inputs, dataset.test_inputs)


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "first"), [("mnist", [5, 0, 4]), ("fashion-mnist", [9, 0, 0])])
def test_real_data(name, first):
    dataset = load_dataset(name)
    assert dataset.train_inputs.shape == (60_000, 28, 28, 1)
    assert dataset.train_labels[:3].tolist() == first


@given(st.integers(0, 99), st.integers(100, 1000), st.floats(0, 0.5), st.integers(0, 30))
def test_splits_are_disjoint_stratified_and_ascending(seed, subset, val_fraction, trusted):
    split = make_split(LABELS, seed, subset, val_fraction, trusted, 5)
    rows = np.concatenate([split.train, split.val, split.trusted])
    assert len(set(rows)) == len(rows) == subset
    assert len(split.trusted) == trusted
    assert abs(len(split.val) - subset * val_fraction) <= 1
    assert (
        np.abs(np.bincount(LABELS[rows], minlength=5) - np.bincount(LABELS) * subset / 1000).max()
        < 3
    )
    assert (np.diff(split.train) > 0).all()


def test_the_trusted_set_comes_out_of_training_alone():
    plain, trusting = (make_split(LABELS, 0, 500, 0.1, trusted, 5) for trusted in (0, 50))
    assert (plain.val == trusting.val).all()
    assert set(plain.train) == {*trusting.train, *trusting.trusted}
    assert set(plain.train) != set(make_split(LABELS, 1, 500, 0.1, 0, 5).train)


def test_the_digits_are_those_of_scikit_learn():
    ours, theirs = load_dataset("digits"), load_digits()
    inputs = np.concatenate([ours.train_inputs, ours.test_inputs]).reshape(-1, 64) * 16
    rows = np.c_[inputs, np.concatenate([ours.train_labels, ours.test_labels])]
    assert sorted(rows.tolist()) == sorted(np.c_[theirs.data, theirs.target].tolist())


def test_a_built_in_set_is_cached_where_it_can_be(mnist_mirror, tmp_path, monkeypatch):
    load_dataset("mnist", tmp_path / "data")
    first = load_dataset("mnist", tmp_path / "data")
    with monkeypatch.context() as patch:
        patch.delattr(datasets, "MNIST")
        assert load_dataset("mnist", tmp_path / "data").fingerprint == first.fingerprint
    (tmp_path / "file").touch()
    monkeypatch.setenv("DAT_BENCH_CACHE", str(tmp_path / "file/cache"))
    assert load_dataset("mnist", tmp_path / "data").fingerprint == first.fingerprint
