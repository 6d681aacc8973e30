"""Which crashes are a job's fault and which a worker's, with workers that start no process."""

from collections import defaultdict
from concurrent.futures import Future

import pytest
import torch

from dat_bench.config.experiment import read_experiment
from dat_bench.execution.crashes import Cause, Crash
from dat_bench.execution.local_pool import LocalPool
from dat_bench.execution.worker_process import JobProgress, WorkerGroup, WorkerProcess
from dat_bench.planning.plan import make_plan

GPUS = ["cuda:0", "cuda:1"]


def pool_of(behave, devices=GPUS):
    """`behave(process, job)` gives each outcome. Returns the pool and its processes."""

    class Scripted(WorkerProcess):
        progress = JobProgress()
        starts = 0

        def submit(self, _, work, job, data_file):
            self.starts += 1
            self.future = Future()
            self.future.set_result(behave(self, job))

    workers = WorkerGroup(devices, 8, process_class=Scripted)
    return LocalPool(workers, defaultdict(int)), [*workers.processes.values()]


@pytest.fixture(scope="module")
def jobs():
    return make_plan(read_experiment(methods="ce,gce", noise="clean", seeds=6)).jobs


def failures(pool, jobs):
    with pool:
        outcomes = [each for _, each in pool.map(None, jobs)]
    assert len(outcomes) == len(jobs)
    return [each.reason for each in outcomes if isinstance(each, Crash)]


@pytest.mark.parametrize(
    ("cause", "most_failed"),
    [("NOT_STARTED", 0), ("STOPPED", 0), ("DIED", 1), ("ERROR", 2), ("OUT_OF_MEMORY", 2)],
)
def test_a_worker_that_keeps_failing_is_retired(jobs, cause, most_failed):
    def behave(process, _):
        return "done" if process.worker.number else Crash("no", Cause[cause])

    pool, [bad, _] = pool_of(behave)
    assert len(failures(pool, jobs[::2])) <= most_failed
    assert bad.starts == 3


def test_a_job_that_is_stopped_at_each_start_fails_and_retires_nobody(jobs):
    def behave(_, job):
        return Crash("told to stop", Cause.STOPPED) if job.spec.method == "gce" else "done"

    pool, _ = pool_of(behave)
    assert failures(pool, jobs) == ["told to stop (3 tries)"] * 6
    assert len(pool.slots) == 2


def test_a_job_that_gets_further_each_time_is_never_given_up(jobs):
    def behave(process, _):
        process.progress = JobProgress(process.starts / 10)
        return Crash("preempted", Cause.STOPPED) if process.starts < 10 else "done"

    assert not failures(pool_of(behave, GPUS[:1])[0], jobs[:1])


def test_a_shared_gpu_that_runs_out_of_memory_takes_fewer_runs_until_they_fit(jobs):
    def behave(*_):
        return "done" if len(pool.slots) <= 2 else Crash("full", Cause.OUT_OF_MEMORY)

    pool, _ = pool_of(behave, GPUS[:1] * 4)
    assert not failures(pool, jobs)
    assert 1 <= len(pool.slots) <= 2


@pytest.mark.usefixtures("no_workers")
def test_with_no_gpu_that_can_start_the_command_stops_and_fails_no_run(jobs, monkeypatch):
    def busy(_):
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")

    monkeypatch.setattr(torch.cuda, "set_device", busy)
    with (
        LocalPool(WorkerGroup(GPUS, 8), defaultdict(int)) as pool,
        pytest.raises(OSError, match=r"No worker can start on cuda:.*busy or unavailable"),
    ):
        next(pool.map(None, jobs))


@pytest.mark.usefixtures("no_workers")
def test_an_operation_that_cannot_repeat_is_allowed_after_a_warning(jobs, caplog):
    def work(*_):
        if not torch.is_deterministic_algorithms_warn_only_enabled():
            raise RuntimeError("pool_backward does not have a deterministic implementation, but")
        return "done"

    try:
        with LocalPool.for_plan(make_plan(read_experiment(devices="cpu")), jobs) as pool:
            assert [each for _, each in pool.map(work, jobs[:1])] == ["done"]
    finally:
        torch.use_deterministic_algorithms(False)
    assert "will not repeat exactly: pool_backward" in caplog.text
