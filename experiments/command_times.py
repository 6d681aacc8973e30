"""Each command's time on a synthetic table, as a multiple of the time of `import torch`.

python experiments/command_times.py [ROWS...]

The command line starts a new process each time. The Python process has made each call before.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd

import dat_bench

GRID = {"datasets": "data.csv", "methods": "ce", "epochs": 1, "seeds": 2}
# Each command's name in Python, its arguments and its options. Later ones use earlier ones' files.
CALLS = {
    "run": ("run", [], GRID | {"out": "results"}),
    "tune": ("tune", [], GRID | {"trials": 2, "seeds": 1, "out": "trials"}),
    "status": ("status", ["results"], {}),
    "report": ("write_report", ["results"], {"out": "reports"}),
    "verify": ("verify", ["results"], {"sample": 1}),
    "noise": ("noisy_labels", [], {"dataset": "digits", "noise": "sym:0.2"}),
    "audit": ("audit", ["data.csv"], {"out": "audit"}),
    "apply": ("apply", ["data.csv", "audit/suspects.csv"], {"out": "corrected.csv"}),
    "train": ("train", ["data.csv"], {"out": "model", "method": "ce", "epochs": 1}),
    "predict": ("predict", ["model", "data.csv"], {"out": "predicted.csv"}),
    "export": ("export", ["model"], {"out": "model.onnx"}),
}


def table(rows):
    rng = np.random.default_rng(0)
    true = rng.integers(10, size=rows)
    features = rng.normal(size=(10, 20))[true] + rng.normal(size=(rows, 20))
    label = np.where(rng.random(rows) < 0.2, rng.integers(10, size=rows), true)
    return pd.DataFrame(features.round(4)).add_prefix("x").assign(label=label)


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def python(*words):
    subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)


def by_command_line(command, name, arguments, options):
    options = {"out": "labels.csv"} | options if command == "noise" else options
    flags = [f"--{flag}={value}" for flag, value in options.items()]
    python("-m", "dat_bench", command, *arguments, *flags)


def by_python(command, name, arguments, options):
    getattr(dat_bench, name)(*arguments, **options)


def times(way, rows):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        table(rows).to_csv("data.csv", index=False)
        return {command: seconds(partial(way, command, *call)) for command, call in CALLS.items()}


if __name__ == "__main__":
    unit = np.median([seconds(partial(python, "-c", "import torch")) for _ in range(5)])
    times(by_python, 100)
    found = {
        (rows, way.__name__): times(way, rows)
        for rows in [*map(int, sys.argv[1:])] or [1000, 200_000]
        for way in (by_command_line, by_python)
    }
    print(f"import torch takes {unit:.1f} s.\n{(pd.DataFrame(found) / unit).round(1)}")
