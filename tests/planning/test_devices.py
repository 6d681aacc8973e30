"""Which devices get workers, and how many."""

import pytest
import torch

from dat_bench import UsageError
from dat_bench.planning.devices import Machine, find_machine

BUILT = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_120"]


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    capabilities = {"cuda:0": (9, 0), "cuda:1": (7, 5)}
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.get)


def test_every_visible_gpu_is_used_and_bfloat16_only_if_all_have_it(two_gpus):
    assert find_machine(["auto"]).devices == ["cuda:0", "cuda:1"]
    assert find_machine(["auto"]).best_precision() == "fp32"
    assert find_machine(["0"]).best_precision() == "bf16"
    assert find_machine(["cpu"]).on_cpu
    with pytest.raises(UsageError, match="cuda:0, cuda:1"):
        find_machine(["2"])


def test_workers_share_gpus_evenly():
    gpus = ["cuda:0", "cuda:1"]
    assert Machine(gpus, 16).worker_devices({False}, None) == gpus * 4
    assert Machine(gpus, 16).worker_devices({False, True}, None) == gpus * 2
    assert Machine(gpus, 1).worker_devices({False}, None) == gpus
    assert Machine(gpus, 16).worker_devices({False}, 3) == [*gpus, "cuda:0"]


@pytest.mark.parametrize("cores", [1, 2, 12, 64])
@pytest.mark.parametrize("heavy", [False, True])
def test_cores_are_filled_and_never_oversubscribed(cores, heavy):
    machine = Machine(["cpu"], cores)
    for asked in (None, 500):
        assert len(machine.worker_devices({heavy}, asked)) * machine.threads(heavy) == cores


@pytest.fixture
def gpus(monkeypatch):
    def have(*capabilities, built=BUILT):
        by_name = {f"cuda:{at}": each for at, each in enumerate(capabilities)}
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(by_name))
        monkeypatch.setattr(torch.cuda, "get_device_capability", by_name.get)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)

    return have


def test_a_gpu_that_torch_has_no_kernels_for_is_not_chosen(gpus, caplog):
    gpus((6, 1), (7, 0), (8, 9), (9, 0), (9, 1), (11, 0), (13, 0))
    assert find_machine(["auto"]).devices == ["cuda:2", "cuda:3", "cuda:6"]
    assert "no kernels for cuda:0, of compute capability 6.1" in caplog.text
    gpus((6, 1))
    assert find_machine(["auto"]).on_cpu
    for asked in ("0", "cuda"):
        with pytest.raises(UsageError, match="no kernels"):
            find_machine([asked])
    gpus((9, 4), built=["gfx942"])
    assert find_machine(["auto"]).devices == ["cuda:0"]
