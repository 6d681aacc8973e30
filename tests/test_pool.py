"""Which crashes are a job's fault and which a worker's, with seats that start no process."""

import errno
import os
import time
from collections import Counter
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
import torch

import dat_bench
from dat_bench.runner.crashes import Crash
from dat_bench.runner.devices import Machine
from dat_bench.runner.experiment import read_experiment
from dat_bench.runner.local_pool import LocalPool
from dat_bench.runner.plan import make_plan
from dat_bench.runner.pool import Host, Pool
from dat_bench.runner.process import Advance
from dat_bench.store import activity, locks

HOST = Host("here", Machine(["cuda:0", "cuda:1"], 8), 8)


class Seat:
    def __init__(self, device, behave):
        self.host, self.device, self.behave = HOST, device, behave
        self.advance, self.starts = Advance(), Counter()

    def start(self, work, job):
        self.starts[job.spec.run_id] += 1
        self.future = Future()
        self.future.set_result(self.behave(self, job))

    def outcome(self):
        return self.future.result()

    def close(self):
        pass


@pytest.fixture(scope="module")
def jobs():
    return make_plan(read_experiment(methods="ce,gce", noise="clean", seeds=6)).jobs


def failures(seats, jobs):
    outcomes = [(job, each) for job, each in Pool(seats).map(None, jobs)]
    assert len(outcomes) == len(jobs)
    return [(job.spec.method, each.reason) for job, each in outcomes if isinstance(each, Crash)]


@pytest.mark.parametrize(
    ("kind", "most_failed"),
    [("unstarted", 0), ("stopped", 0), ("died", 1), ("error", 2), ("memory", 2)],
)
def test_a_worker_that_keeps_failing_is_retired(jobs, kind, most_failed):
    bad, good = Seat("cuda:0", lambda *_: Crash("no", kind)), Seat("cuda:1", lambda *_: "done")
    assert len(failures([bad, good], jobs[::2])) <= most_failed
    assert bad.starts.total() == 3


def test_a_job_that_is_stopped_at_each_start_fails_and_retires_nobody(jobs):
    def behave(_, job):
        return Crash("told to stop", "stopped") if job.spec.method == "gce" else "done"

    seats = [Seat(each, behave) for each in HOST.machine.devices]
    pool = Pool(seats)
    outcomes = Counter(getattr(each, "reason", each) for _, each in pool.map(None, jobs))
    assert outcomes == {"done": 6, "told to stop (3 tries)": 6}
    assert pool._seats == seats


def test_a_job_that_gets_further_each_time_is_never_given_up(jobs):
    def behave(seat, _):
        seat.advance = Advance(seat.starts.total() / 10)
        return Crash("preempted", "stopped") if seat.advance.trained < 1 else "done"

    assert not failures([Seat("cuda:0", behave)], jobs[:1])


@pytest.mark.usefixtures("no_workers")
def test_with_no_gpu_that_can_start_the_command_stops_and_fails_no_run(jobs, monkeypatch):
    def busy(_):
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")

    monkeypatch.setattr(torch.cuda, "set_device", busy)
    materials = {jobs[0].spec.data_fingerprint: None}
    with (
        LocalPool(HOST.machine, HOST.machine.devices, materials) as pool,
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
        with make_plan(read_experiment(devices="cpu")).local_pool() as pool:
            assert [each for _, each in pool.map(work, jobs[:1])] == ["done"]
    finally:
        torch.use_deterministic_algorithms(False)
    assert "will not repeat exactly: pool_backward" in caplog.text


def test_status_shows_a_run_that_has_stalled(cli, tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: clock.now, time=time.time, now=0)
    monkeypatch.setattr(activity, "time", clock)
    for part in ("running", "sweeps"):
        (tmp_path / part).mkdir()
    runs = {"a": activity.PlannedRun(description="slow run", cost=1)}
    activity.Sweep(command="", runs=runs).announce(tmp_path)
    claim = activity.Claim(tmp_path, "a")
    assert claim.take()
    # A pause of 50 s was ordinary, so one of 140 s is not yet a stall.
    for clock.now, steps, stalled in (
        (10, 1, 0),
        (60, 2, 0),
        (200, 2, 0),
        (240, 2, 1),
        (250, 3, 0),
    ):
        claim.report(0.5, steps)
        assert ("with no step for 0:03:00" in cli("status .").output) == stalled


@pytest.mark.skipif(os.name == "nt", reason="always has locks")
@pytest.mark.usefixtures("no_workers")
def test_without_flock_a_dead_machines_claim_is_taken_over(tmp_path, monkeypatch):
    def missing(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", missing)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.6)
    grid = {"methods": "ce", "noise": "clean", "seeds": 1, "epochs": 1, "out": tmp_path}
    [job] = make_plan(read_experiment(**grid)).jobs
    (tmp_path / "running").mkdir()
    holder, other = (activity.Claim(tmp_path, job.spec.run_id) for _ in range(2))
    assert holder.take()
    for _ in range(3):  # It is renewed for as long as its holder lives.
        assert not other.take()
        time.sleep(0.4)
    [lease] = tmp_path.glob("running/*.lease")
    left = lease.read_text().replace(os.uname().nodename, "a-dead-machine")
    holder.release(ended=False)
    lease.write_text(left)
    assert dat_bench.run(**grid)["status"].tolist() == ["ok"]
    assert not list(tmp_path.glob("running/*"))
