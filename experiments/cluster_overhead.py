"""2,000 tiny runs, locally and through a Dask scheduler with two workers on loopback.

python experiments/cluster_overhead.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import dat_bench

RUNS = 2000
GRID = {"methods": "ce", "noise": "sym:0.2", "epochs": 1, "subset": 50, "seeds": RUNS}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def timed(name, watched, **options):
    def spent():
        return {role: sum(process.cpu_times()[:2]) for role, process in watched.items()}

    started, before = time.perf_counter(), spent()
    runs = dat_bench.run(quiet=True, devices="cpu", jobs=2, **GRID, **options)
    seconds = time.perf_counter() - started
    costs = (f"{role} {1000 * (now - before[role]) / RUNS:.1f}" for role, now in spent().items())
    print(f"{name}: {seconds:.0f} s. Processor ms a run: {', '.join(costs)}.", end=" ")
    print(f"Training: {1000 * runs['seconds'].mean():.1f} ms a run.")
    return runs.set_index("run_id")["acc_last"]


with tempfile.TemporaryDirectory() as scratch:
    folder, us = Path(scratch), {"command": psutil.Process()}
    local = timed("Local", us, out=folder / "local")
    shared = [*LOOPBACK, "--scheduler-file", folder / "scheduler.json"]
    kinds = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1"]] * 2]
    processes = [
        psutil.Popen([sys.executable, "-m", "dask", *each, *shared], stderr=subprocess.DEVNULL)
        for each in kinds
    ]
    try:
        time.sleep(5)
        watched = us | {"scheduler": processes[0]}
        remote = timed("Cluster", watched, out=folder / "remote", cluster=str(shared[-1]))
        print("Equal results:", local.equals(remote))
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
