"""Claims on runs, and what `status` makes of them."""

import errno
import os
import time
from types import SimpleNamespace

import pytest
from helpers import make_record

import dat_bench
from dat_bench.config.experiment import read_experiment
from dat_bench.planning.plan import make_plan
from dat_bench.results import claims
from dat_bench.results.folder import ResultsFolder
from dat_bench.utils import locks


def test_status_shows_a_run_that_has_stalled(cli, tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: clock.now, time=time.time, now=0)
    monkeypatch.setattr(claims, "time", clock)
    for part in ("running", "sweeps"):
        (tmp_path / part).mkdir()
    runs = {"a": claims.PlannedRun(description="slow run", cost=1)}
    claims.PlannedSweep(command="", runs=runs).save(tmp_path)
    claim = claims.Claim(tmp_path, "a")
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
    holder, other = (claims.Claim(tmp_path, job.spec.run_id) for _ in range(2))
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


def test_the_time_left_follows_the_cost_of_what_is_done(tmp_path):
    folder, record = ResultsFolder(tmp_path), make_record(fields={"seconds": 10})
    folder.create()
    folder.save(record)
    costs = {record.run_id: 1, "half-done": 4, "missing": 3}
    runs = {k: claims.PlannedRun(description=k, cost=v) for k, v in costs.items()}
    claims.PlannedSweep(command="again", runs=runs).save(tmp_path)
    assert dat_bench.status(tmp_path).seconds_left == 70
    claim = claims.Claim(tmp_path, "half-done")
    assert claim.take()
    (tmp_path / "running/half-done.json").write_text('{"share": 0.5}')
    assert dat_bench.status(tmp_path).seconds_left == 50
