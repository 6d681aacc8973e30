"""What other systems and GPUs need, tested by its logic."""

import subprocess
import sys

import psutil
import pytest
from helpers import wait_until

from dat_bench.execution.worker_process import WorkerGroup


@pytest.mark.skipif(sys.platform == "darwin", reason="psutil lists no mapped files there")
def test_the_workers_folder_is_unmapped_before_it_is_deleted():
    def mapped():
        return [each for each in psutil.Process().memory_maps() if folder.name in each.path]

    workers = WorkerGroup(["cpu"], 1)
    folder = workers.scratch
    assert mapped()
    workers.close()
    assert (mapped(), folder.exists()) == ([], False)


def test_a_worker_ends_with_its_parent_where_getppid_never_changes(tmp_path):
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    follow = f"""
import os, time
from dat_bench.utils.signals import exit_with_parent
os.getppid = lambda: {parent.pid}
exit_with_parent({parent.pid})
open("following", "w")
time.sleep(100)"""
    child = subprocess.Popen([sys.executable, "-c", follow], cwd=tmp_path)
    wait_until((tmp_path / "following").exists)
    assert child.poll() is None
    parent.communicate(b"\n")
    assert child.wait(30) == 1
