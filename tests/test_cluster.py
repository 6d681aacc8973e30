"""A real Dask scheduler and worker processes, on loopback."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from distributed import Client
from helpers import group_is_gone, outcomes, started, wait_until

import dat_bench
from dat_bench.cluster import pool as cluster_pool
from dat_bench.runner.devices import Machine
from dat_bench.runner.experiment import read_experiment
from dat_bench.runner.plan import make_plan
from dat_bench.runner.pool import Host
from dat_bench.store.folder import ResultsFolder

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


def test_a_worker_with_other_code_or_data_is_named_and_not_trusted(cluster, tmp_path):
    rng = np.random.default_rng(0)
    for folder in (tmp_path, cluster.folder / "other-data"):
        folder.mkdir(exist_ok=True)
        np.savez(folder / "d.npz", x=rng.random((50, 3)), y=np.arange(50) % 2)
    copy = cluster.folder / "other-code/dat_bench"
    shutil.copytree(dat_bench.__path__[0], copy)
    shutil.copytree(dat_bench.methods.__path__[0], copy / "methods", dirs_exist_ok=True)
    (copy / "training/loop.py").write_text((copy / "training/loop.py").read_text() + "EDITED = 1\n")
    workers = [cluster.worker(each) for each in ("other-code", "other-data", "no-data")]
    with Client(scheduler_file=str(cluster.file), set_as_default=False) as client:
        client.wait_for_workers(len(workers), timeout=120)
    command = started(f"run --datasets d.npz --methods ce --cluster {cluster.file}", tmp_path)
    _, errors = command.communicate()
    for reason in ("has other code", "its copy of d differs", "There is no file or folder d.npz"):
        assert any("Worker tcp://127.0.0.1:" in e and reason in e for e in errors.splitlines())
    assert (command.returncode, outcomes(tmp_path / "results")) == (2, {})


def test_runs_go_to_workers_by_their_gpus(monkeypatch):
    machines = {"two": ["cuda:0", "cuda:1"], "one": ["cuda:0"], "none": ["cpu"]}
    hosts = {name: Host(name, Machine(devices, 16), 16) for name, devices in machines.items()}
    link = Mock(hosts=hosts, is_surveying=bool, bar=lambda name, _: hosts.pop(name))
    monkeypatch.setattr(cluster_pool, "Link", lambda _: link)
    plan = make_plan(read_experiment(methods="ce", devices="cpu"))
    pool, seated = cluster_pool.ClusterPool(plan.resources, plan.jobs), Counter()
    assert not list(pool.collect())
    monkeypatch.setattr(pool, "order", Mock())
    while seat := pool.seat_for(plan.jobs[0]):
        pool.start(seat, None, plan.jobs[0])
        seated[seat.host.name, seat.device] += 1
    assert seated == {("two", "cuda:0"): 4, ("two", "cuda:1"): 4, ("one", "cuda:0"): 4}


def test_a_missing_scheduler_file_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr("dat_bench.cluster.link._CONNECT_SECONDS", 0.2)
    with pytest.raises(dat_bench.UsageError, match=r"Cannot reach .*missing\.json"):
        dat_bench.run(cluster=str(tmp_path / "missing.json"))


def test_arrays_in_memory_cannot_reach_a_cluster():
    with pytest.raises(dat_bench.UsageError, match="save it to a file"):
        dat_bench.run(datasets=(np.eye(20), [0, 1] * 10), cluster="tcp://127.0.0.1:1")


def test_shards_cover_the_grid_once_and_weigh_alike(cli):
    grid = {"methods": "ce,dat,dividemix,disc", "set": "recipe.epochs=1,3", "subset": 100}
    plans = [make_plan(read_experiment(shard=f"{at}/3", **grid)) for at in (1, 2, 3)]
    ids = [job.spec.run_id for plan in plans for job in plan.jobs]
    assert sorted(ids) == sorted(job.spec.run_id for job in plans[0].grid)
    costs = [sum(job.cost for job in plan.jobs) for plan in plans]
    assert max(costs) < 1.05 * min(costs)

    command = "run --methods ce --noise sym:0.2 --epochs 1 --jobs 1"
    cli(f"{command} --shard 1/2 --out a")
    assert "2 done, 0 running, 0 failed, 1 missing" in cli("status a").output
    cli(f"{command} --shard 2/2 --out b")
    assert "3 done, 0 running, 0 failed, 0 missing" in cli("status a b").output
    assert "0 to run" in cli(f"{command} --shard 9/9 --out c").output
    shutil.copytree("a/runs", "b/runs", dirs_exist_ok=True)
    assert len(dat_bench.load_runs("a", "b")) == 3
    assert not Path("c").exists()
