"""Frozen features in 8-bit integers."""

import pytest
import torch
from helpers import picture_folder, saved_backbone
from torch import nn

import dat_bench
from dat_bench import UsageError
from dat_bench.config.presets import RECIPES
from dat_bench.networks.int8 import in_int8, supports_int8
from dat_bench.planning.devices import Machine

pytestmark = pytest.mark.skipif(not supports_int8(), reason="not an x86 processor with AVX2")


@pytest.mark.parametrize("bias", [True, False])
@torch.no_grad()
def test_each_token_is_rounded_by_itself_and_comes_out_near_float32(bias):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 32, bias))
    tokens = torch.randn(2, 5, 64) * torch.logspace(0, 4, 5)[:, None]
    tokens[1, :3] = torch.tensor([0, 3, -3])[:, None]
    tokens[1, 3] = tokens[1, 3].abs() + 1e4
    exact, found = model(tokens), in_int8(model)(tokens)
    assert not torch.equal(found, exact)
    assert ((found - exact).norm(dim=-1) <= 0.02 * exact.norm(dim=-1)).all()
    assert torch.equal(in_int8(model)(tokens[:1, :1]), found[:1, :1])
    assert torch.equal(model(tokens), exact)


@torch.no_grad()
def test_the_largest_products_do_not_overflow():
    model = nn.Sequential(nn.Linear(64, 16, bias=False))
    model[0].weight.fill_(1)
    tokens = torch.ones(8, 64).index_fill(1, torch.tensor(0), 0)
    torch.testing.assert_close(in_int8(model)(tokens), torch.full((8, 16), 63.0))


def test_it_is_automatic_for_the_default_image_model_where_bfloat16_is_not_native(monkeypatch):
    def chosen(machine):
        names = ("frozen", "text", "fine-tune", "mnist")
        return [machine.precision_for(RECIPES[each].recipe, "auto") for each in names]

    here, cluster = Machine(["cpu"], 2), Machine(["cpu"], 2, "fp32")
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert chosen(here) == ["int8", "fp32", "fp32", "fp32"]
    assert chosen(cluster) == ["fp32"] * 4
    assert [here.nearest_precision(each) for each in ("int8", "bf16")] == ["int8", "fp32"]
    assert Machine(["cuda:0"], 2).nearest_precision("int8") == "fp32"
    with pytest.raises(UsageError, match="for the frozen features"):
        here.precision_for(RECIPES["fine-tune"].recipe, "int8")
    with pytest.raises(UsageError, match="own CPU"):
        Machine(["cuda:0"], 2).precision_for(RECIPES["frozen"].recipe, "int8")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert chosen(here) == ["bf16"] * 4


@pytest.mark.usefixtures("no_workers")
def test_a_model_predicts_as_in_training_and_a_run_verifies(tmp_path):
    backbone = saved_backbone(tmp_path, "test_vit", 160)
    train, test = (picture_folder(tmp_path / str(seed), seed=seed) for seed in (0, 1))
    options = {"backbone": backbone, "frozen": True, "image_size": 32, "precision": "int8"}
    trained = dat_bench.train(train, tmp_path / "m", test=test, method="ce", **options)
    assert dat_bench.predict(tmp_path / "m", test).attrs["accuracy"] == trained.test_acc > 90
    runs = dat_bench.run(datasets=train, methods="ce", seeds=1, out=tmp_path / "r", **options)
    assert runs["precision"].tolist() == ["int8"]
    assert dat_bench.verify(tmp_path / "r")["verdict"].tolist() == ["identical"]
