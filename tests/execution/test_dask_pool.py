"""How Dask places runs, on a cluster inside this process whose workers only pretend to train."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from distributed import Scheduler, SpecCluster, Worker, get_worker
from helpers import wait_until

from dat_bench.commands.run import plan_experiment
from dat_bench.config.experiment import read_experiment
from dat_bench.execution import dask_pool, dask_tasks
from dat_bench.execution.crashes import Cause, Crash
from dat_bench.execution.dask_pool import DaskPool
from dat_bench.execution.worker_process import WorkerGroup, WorkerProcess
from dat_bench.planning.devices import Machine

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def worker_spec(**options):
    return {"cls": Worker, "options": LOOPBACK | {"nthreads": 8, "memory_limit": 0} | options}


@pytest.fixture
def cluster_of(monkeypatch, tmp_path):
    """Workers go by name: one such as `2-gpus` has so many. `behave(name)` gives each outcome."""
    clusters, running = [], Counter()

    def gpus():
        name = str(get_worker().name)
        return int(name[0]) if "-gpu" in name else 0

    def machine(_):
        return Machine([f"cuda:{each}" for each in range(gpus())] or ["cpu"], 16, "fp32")

    def start(behave, workers, **options):
        def occupy(name, device):
            running[name, device] += 1
            try:
                return behave(name)
            finally:
                running[name, device] -= 1

        class Pretending(WorkerProcess):
            def submit(self, *_):
                place = get_worker().name, str(self.worker.device)
                self.future = ThreadPoolExecutor(1).submit(occupy, *place)

        monkeypatch.setattr(
            dask_tasks, "WorkerGroup", partial(WorkerGroup, process_class=Pretending)
        )
        scheduler = {"cls": Scheduler, "options": LOOPBACK | {"port": 0, "dashboard": False}}
        cluster = SpecCluster(workers, scheduler, worker_spec(**options))
        cluster.running = running
        clusters.append(cluster)
        return cluster

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dask_tasks, "find_machine", machine)
    monkeypatch.setattr(torch.cuda, "device_count", gpus)
    monkeypatch.setattr(dask_pool, "_IDLE_SECONDS", 0.4)
    yield start
    for each in clusters:
        each.close()


def outcomes_on(cluster, runs, **options):
    """A future of them."""
    grid = {"methods": "ce", "noise": "clean", "seeds": runs, "cluster": cluster} | options

    def run():
        plan = plan_experiment(read_experiment(**grid), quiet=True)
        with DaskPool(plan) as pool:
            return Counter(each for _, each in pool.map(None, plan.pending))

    return ThreadPoolExecutor(1).submit(run)


def test_each_gpu_takes_four_runs_whether_or_not_it_was_declared(cluster_of, caplog):
    gate = threading.Event()
    workers = {
        "2-gpus": worker_spec(),
        "2-gpus-one-declared": worker_spec(resources={"GPU": 1}),
        "none": worker_spec(),
    }
    cluster = cluster_of(lambda _: gate.wait(60), workers)
    outcomes = outcomes_on(cluster, 20)
    wait_until(lambda: cluster.running.total() == 12)
    assert +cluster.running == {
        ("2-gpus", "cuda:0"): 4,
        ("2-gpus", "cuda:1"): 4,
        ("2-gpus-one-declared", "cuda:0"): 4,
    }
    runs = [each for each in cluster.scheduler.tasks.values() if each.prefix.name == "ce"]
    assert [each.resource_restrictions["GPU"] for each in runs] == [0.25] * len(runs)
    assert len(runs) >= 12
    gate.set()
    assert outcomes.result(60) == {True: 20}
    assert "it has no GPU, and others have" in caplog.text
    assert not dask_tasks._sessions


def test_jobs_may_exceed_a_workers_threads(cluster_of):
    barrier = threading.Barrier(3)
    cluster = cluster_of(lambda _: barrier.wait(60) * 0, {"1-gpu": worker_spec(nthreads=1)})
    assert outcomes_on(cluster, 6, jobs=3).result(60) == {0: 6}


def test_a_worker_that_joins_late_gets_the_runs_that_wait_on_another(cluster_of):
    gate = threading.Event()
    cluster = cluster_of(lambda name: gate.wait(60) and name, {"1-gpu": worker_spec()})
    outcomes = outcomes_on(cluster, 6)
    wait_until(lambda: cluster.running.total() == 4)
    cluster.worker_spec["1-gpu-late"] = worker_spec()
    cluster.sync(cluster._correct_state)
    wait_until(lambda: cluster.running.total() == 6)
    gate.set()
    assert outcomes.result(60) == {"1-gpu": 4, "1-gpu-late": 2}


def test_an_adaptive_cluster_grows_from_no_worker_and_shrinks_again(cluster_of):
    gate = threading.Event()
    cluster = cluster_of(lambda _: gate.wait(60), {}, nthreads=1)
    cluster.adapt(minimum=0, maximum=3, interval="50ms", wait_count=20, target_duration="1s")
    outcomes = outcomes_on(cluster, 12)
    wait_until(lambda: cluster.running.total() == 3)
    gate.set()
    assert outcomes.result(60) == {True: 12}
    wait_until(lambda: not cluster.scheduler.workers)


@pytest.mark.parametrize(
    ("cause", "most_failed"), [("NOT_STARTED", 0), ("MISMATCH", 0), ("ERROR", 2)]
)
def test_a_worker_that_keeps_failing_is_left_out(cluster_of, caplog, cause, most_failed):
    starts = Counter()

    def behave(name):
        starts[name] += 1
        # The good worker shows first that the runs can be done, and then leaves some to the bad.
        wait_until(
            lambda: (
                starts["good"] > 1
                if name == "bad"
                else starts["good"] < 3 or caplog.text.count("not used")
            )
        )
        return "done" if name == "good" else Crash("broken", Cause[cause])

    workers = {name: worker_spec(nthreads=1) for name in ("good", "bad")}
    outcomes = outcomes_on(cluster_of(behave, workers), 30).result(60)
    assert outcomes["done"] >= 30 - most_failed
    assert "is not used: broken" in caplog.text
