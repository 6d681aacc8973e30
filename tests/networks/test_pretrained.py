"""timm backbones, on a tiny model that the tests save, so that nothing is downloaded."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from helpers import picture_folder, saved_backbone
from PIL import Image

import dat_bench
from dat_bench import UsageError
from dat_bench.conformance.toys import blobs, toy_run
from dat_bench.data.cache import cache_folder
from dat_bench.networks.pretrained import build_pretrained, pretrained


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return saved_backbone(tmp_path_factory.mktemp("model"), "test_resnet", 32)


@pytest.mark.parametrize("shape", [(12, 12), (50, 70), (36, 36)])
def test_images_are_presented_as_timm_itself_would(backbone, shape):
    coarse = np.random.default_rng(0).integers(40, 215, (6, 6, 3), dtype=np.uint8)
    image = Image.fromarray(coarse).resize(shape[::-1])
    config = timm.data.resolve_model_data_config(pretrained(backbone).model)
    theirs = timm.data.create_transform(**config)(image)
    scaled = torch.tensor(np.asarray(image)).movedim(-1, 0)[None] / 255
    ours = build_pretrained(backbone, (3, *shape))[0](scaled)[0]
    assert (ours - theirs).abs().max() < 1.5 / 255 / 0.2  # Pillow rounds to whole levels.


def test_frozen_features_are_computed_once_for_every_command(cli, backbone):
    picture_folder(Path("photos"), 40)
    flags = f"--backbone {backbone} --frozen"
    assert cli(f"run --datasets photos {flags} --methods ce,dat --seeds 1").exit_code == 0
    runs = pd.read_csv("results/runs.csv")
    assert runs["frozen"].all()
    assert runs["acc_last"].min() > 90
    [features] = cache_folder().glob("*-features-????????????.npy")
    before = features.stat().st_mtime_ns

    trained = dat_bench.train("photos", "m", backbone=backbone, frozen=True, val_fraction=0)
    assert features.stat().st_mtime_ns == before
    assert trained.epoch == trained.epochs
    assert dat_bench.predict("m", "photos").attrs["accuracy"] == 100


@pytest.mark.usefixtures("no_workers")
def test_a_fine_tuned_model_predicts_as_in_training(tmp_path, backbone):
    train, test = (picture_folder(tmp_path / str(seed), seed=seed) for seed in (0, 1))
    options = {"backbone": backbone, "image_size": 24, "epochs": 3, "method": "ce"}
    trained = dat_bench.train(train, tmp_path / "m", test=test, **options)
    assert dat_bench.predict(tmp_path / "m", test).attrs["accuracy"] == trained.test_acc


def test_a_size_that_a_transformer_cannot_take_is_refused(tmp_path):
    backbone = saved_backbone(tmp_path, "test_vit", 160)
    with pytest.raises(UsageError, match=r"cannot take images of 40x40.* a multiple of 16"):
        dat_bench.run(backbone=backbone, image_size=40)


def test_scoring_goes_by_the_size_that_the_backbone_sees(backbone):
    run = toy_run(dataset=blobs(count=300, shape=(8, 8, 3)), backbone=backbone, image_size=256)
    assert len(next(run.task.samples.chunks())) == 256 // 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "timm:no_such_net"}, "Cannot load the pretrained model 'no_such_net'"),
        ({"backbone": "mlp", "frozen": True}, "needs a pretrained backbone"),
        ({"image_size": 16}, "--image-size is for image files"),
    ],
)
def test_a_misfit_is_named(options, message):
    with pytest.raises(UsageError, match=message):
        dat_bench.run(**options)
