"""kill -9 a sweep at random moments, and check that it still ends as an undisturbed one does.

python tests/soak.py --kills 100
"""

import argparse
import contextlib
import os
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from helpers import group_is_gone, outcomes, started, wait_until, workers_of

from dat_bench.results.folder import ResultsFolder

GRID = "run --methods dat,elr,forward,dividemix --noise sym:0.5 --checkpoint-every 0.2"


def _kill(process, rng):
    """The command, one of its workers, or all of them at once."""
    victim = rng.choice(["command", "worker", "group"])
    with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
        if victim == "worker":
            for worker in workers_of(process.pid)[:1]:
                worker.kill()
            time.sleep(rng.random())
        if victim == "group":
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.communicate()
    wait_until(lambda: group_is_gone(process.pid))
    return victim


def _finish(command, folder):
    process = started(command, folder)
    _, errors = process.communicate()
    assert process.returncode == 0, errors


def soak(kills, folder, seed=0, size="--seeds 3 --epochs 120", longest=6.0):
    rng, counts, command = random.Random(seed), Counter(), f"{GRID} {size}"
    _finish(f"{command} --out calm", folder)
    expected = outcomes(folder / "calm")
    while counts["kills"] < kills:
        out = folder / f"sweep-{counts['sweeps']}"
        kept = {}
        while counts["kills"] < kills and len(kept) < len(expected):
            process = started(f"{command} --out {out.name}", folder)
            process.stdout.readline()  # It has planned, and starts to write.
            time.sleep(longest * rng.random())
            if process.poll() is None:
                counts.update(["kills", _kill(process, rng)])
            now = {name: each for name, each in outcomes(out).items() if each}
            assert kept.items() <= now.items() <= expected.items(), "a run was lost or is wrong"
            kept = now
        _finish(f"{command} --out {out.name}", folder)
        assert outcomes(out) == expected
        assert (out / "curves.csv").read_text() == (folder / "calm/curves.csv").read_text()
        assert not list(out.glob("checkpoints/*"))
        counts["sweeps"] += 1
        counts["runs"] += len(expected)
        counts["resumed"] += sum("resumed" in each.environment for each in ResultsFolder(out))
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print("No run lost or wrong:", dict(soak(arguments.kills, Path(scratch), arguments.seed)))
