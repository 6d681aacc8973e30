"""A worker is as fresh as a new interpreter, though it is forked from a server that lives on."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import wait_until

from dat_bench.execution.worker_process import call_in_worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the server")


def test_workers_share_a_server_but_follow_the_callers_environment(monkeypatch, tmp_path):
    def facts():
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        names = ("ADDED", "OMP_NUM_THREADS")
        return os.getppid(), Path.cwd(), [*map(os.environ.get, names)], signal.SIGTERM in blocked

    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    monkeypatch.setenv("ADDED", "first")
    server, *first = call_in_worker(facts)
    assert first == [Path.cwd(), ["first", "1"], False]
    assert (server != os.getpid(), os.environ["OMP_NUM_THREADS"]) == (True, "7")
    monkeypatch.delenv("ADDED")
    monkeypatch.chdir(tmp_path)
    assert call_in_worker(facts) == (server, tmp_path, [None, "1"], False)

    psutil.Process(server).kill()
    wait_until(lambda: psutil.Process(server).status() == psutil.STATUS_ZOMBIE)
    assert call_in_worker(facts)[0] != server


def test_the_server_holds_no_method_whose_file_might_be_edited():
    code = "import sys, dat_bench.execution.preload; print(*sys.modules, flush=True)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torch" in loaded
    assert not [each for each in loaded if each.startswith("dat_bench.methods")]
