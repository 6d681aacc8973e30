"""What other systems and GPUs need, tested by its logic."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from helpers import wait_until

from dat_bench import UsageError
from dat_bench.runner.devices import Machine, find_machine
from dat_bench.runner.local_pool import LocalPool

BUILT = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_120"]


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


@pytest.mark.skipif(sys.platform == "darwin", reason="psutil lists no mapped files there")
def test_the_workers_folder_is_unmapped_before_it_is_deleted():
    def mapped():
        return [each for each in psutil.Process().memory_maps() if folder.name in each.path]

    with LocalPool(Machine(["cpu"], 1), ["cpu"], {}) as pool:
        folder = pool._scratch
        assert mapped()
    assert (mapped(), folder.exists()) == ([], False)


def test_a_worker_ends_with_its_parent_where_getppid_never_changes(tmp_path):
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    follow = f"""
import os, time
from dat_bench.processes import follow_parent
os.getppid = lambda: {parent.pid}
follow_parent({parent.pid})
open("following", "w")
time.sleep(100)"""
    child = subprocess.Popen([sys.executable, "-c", follow], cwd=tmp_path)
    wait_until((tmp_path / "following").exists)
    assert child.poll() is None
    parent.communicate(b"\n")
    assert child.wait(30) == 1


def test_redirected_output_takes_any_text(tmp_path):
    Path(tmp_path, "猫/sweeps").mkdir(parents=True)
    sweep = '{"command": "", "runs": {"a": {"description": "猫 †", "cost": 1}}}'
    Path(tmp_path, "猫/sweeps/a.json").write_text(sweep, encoding="utf-8")
    command = [sys.executable, "-m", "dat_bench", "status", str(tmp_path / "猫")]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "猫 †" in output.decode()
