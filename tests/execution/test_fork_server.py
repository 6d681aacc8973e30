"""A worker is as fresh as a new interpreter, though it is forked from a server that lives on."""

import os
import signal
import subprocess
import sys
from multiprocessing import connection
from pathlib import Path

import psutil
import pytest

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


def test_a_server_that_dies_while_a_worker_waits_for_it_is_replaced(monkeypatch):
    server = psutil.Process(call_in_worker(os.getppid))
    answer_challenge = connection.answer_challenge

    def kill_then_answer(*arguments):
        monkeypatch.undo()
        server.kill()
        answer_challenge(*arguments)

    server.suspend()  # Or it might fork the worker before the signal arrives.
    monkeypatch.setattr(connection, "answer_challenge", kill_then_answer)
    assert call_in_worker(os.getppid) not in (server.pid, os.getpid())


def test_the_server_holds_no_method_whose_file_might_be_edited():
    code = "import sys, dat_bench.execution.preload; print(*sys.modules, flush=True)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torch" in loaded
    assert not [each for each in loaded if each.startswith("dat_bench.methods")]
