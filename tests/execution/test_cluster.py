"""A real Dask scheduler and worker processes, on loopback."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from distributed import Client
from helpers import group_is_gone, outcomes, started, wait_until, workers_of

import dat_bench
from dat_bench.results.folder import ResultsFolder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# Workers have folders of their own. In one that has a `gate`, a run waits in its fifth epoch.
PLUGIN = """
import time
from pathlib import Path
from dat_bench.methods import METHODS, register
from helper_of_gated import PAUSE

@register("gated")
class Gated(METHODS["elr"]):
    def steps(self, epoch):
        if epoch == 0 and Path("gate").exists():
            time.sleep(PAUSE)
        while epoch == 4 and Path("gate").exists():
            Path("waiting").touch()
            time.sleep(0.02)
        yield from super().steps(epoch)
"""
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.file = folder / "scheduler.json"
        self._start("scheduler", folder, "--port", "0")
        wait_until(self.file.exists)

    def _start(self, kind, folder, *flags, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *flags]
        process = subprocess.Popen(
            [*command, "--scheduler-file", self.file],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder), "CUDA_VISIBLE_DEVICES": ""} | variables,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def worker(self, name, *flags, **variables):
        (self.folder / name).mkdir(exist_ok=True)
        return self._start("worker", self.folder / name, "--nthreads", "1", *flags, **variables)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "cluster").mkdir()
    running = Cluster(tmp_path / "cluster")
    yield running
    running.close()


def test_results_equal_the_local_ones_when_a_worker_dies_and_another_joins(cluster, tmp_path):
    (tmp_path / "gated.py").write_text(PLUGIN)
    (tmp_path / "helper_of_gated.py").write_text("PAUSE = 1.1\n")
    grid = "run --plugin gated.py --methods gated,ce --noise inst:0.3 --seeds 3 --epochs 8"
    started(f"{grid} --devices cpu --out local", tmp_path).communicate()

    (cluster.folder / "first").mkdir()
    (cluster.folder / "first/gate").touch()
    first = cluster.worker("first", "--no-nanny")
    command = started(f"{grid} --cluster {cluster.file} --checkpoint-every 0.1", tmp_path)
    wait_until(lambda: list(tmp_path.glob("results/checkpoints/*.pt")))
    cluster.worker("late")
    wait_until(lambda: outcomes(tmp_path / "results"))
    assert len(dat_bench.status(tmp_path / "results").running) >= 1
    first.kill()
    _, errors = command.communicate()
    assert command.returncode == 0, errors
    assert "has gone" in errors
    assert outcomes(tmp_path / "results") == outcomes(tmp_path / "local")
    assert sum("resumed" in each.environment for each in ResultsFolder(tmp_path / "results")) == 1
    wait_until(lambda: group_is_gone(first.pid))
    assert not list(cluster.folder.glob("*/dat-bench-*"))


def test_ctrl_c_brings_the_checkpoint_home_and_a_killed_command_ends_its_runs(cluster, tmp_path):
    (tmp_path / "gated.py").write_text(PLUGIN)
    (tmp_path / "helper_of_gated.py").write_text("PAUSE = 1.1\n")
    grid = f"run --plugin gated.py --methods gated --noise clean --seeds 1 --cluster {cluster.file}"
    worker, waiting = cluster.worker("only", "--no-nanny"), cluster.folder / "only/waiting"
    (cluster.folder / "only/gate").touch()

    for number in (signal.SIGINT, signal.SIGKILL):
        waiting.unlink(missing_ok=True)
        command = started(grid, tmp_path)
        wait_until(waiting.exists)
        assert workers_of(worker.pid)
        command.send_signal(number)
        assert "Traceback" not in command.communicate()[1]
        assert len(list(tmp_path.glob("results/checkpoints/*.pt"))) == 1
        wait_until(lambda: not workers_of(worker.pid))


def test_a_worker_with_other_code_or_data_is_named_and_not_trusted(cluster, tmp_path):
    rng = np.random.default_rng(0)
    for folder in (tmp_path, cluster.folder / "other-data"):
        folder.mkdir(exist_ok=True)
        np.savez(folder / "d.npz", x=rng.random((50, 3)), y=np.arange(50) % 2)
    copy = cluster.folder / "other-code/dat_bench"
    shutil.copytree(dat_bench.__path__[0], copy)
    shutil.copytree(dat_bench.methods.__path__[0], copy / "methods", dirs_exist_ok=True)
    (copy / "training/task.py").write_text((copy / "training/task.py").read_text() + "EDITED = 1\n")
    workers = [cluster.worker(each) for each in ("other-code", "other-data", "no-data")]
    with Client(scheduler_file=str(cluster.file), set_as_default=False) as client:
        client.wait_for_workers(len(workers), timeout=120)
    command = started(f"run --datasets d.npz --methods ce --cluster {cluster.file}", tmp_path)
    _, errors = command.communicate()
    for reason in ("has other code", "its copy of d differs", "There is no file or folder d.npz"):
        assert any("Worker tcp://127.0.0.1:" in e and reason in e for e in errors.splitlines())
    assert (command.returncode, outcomes(tmp_path / "results")) == (2, {})


def test_a_missing_scheduler_file_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr("dat_bench.execution.dask_connection._CONNECT_SECONDS", 0.2)
    with pytest.raises(dat_bench.UsageError, match=r"Cannot reach .*missing\.json"):
        dat_bench.run(cluster=str(tmp_path / "missing.json"))


def test_arrays_in_memory_cannot_reach_a_cluster():
    with pytest.raises(dat_bench.UsageError, match="save it to a file"):
        dat_bench.run(datasets=(np.eye(20), [0, 1] * 10), cluster="tcp://127.0.0.1:1")
