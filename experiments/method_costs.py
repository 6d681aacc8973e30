"""Each method's processor time for training, over CE's, beside the `passes` that it declares.

python experiments/method_costs.py [METHOD...]
"""

import sys
import time
from functools import partial

from dat_bench.conformance.toys import blobs, toy_run
from dat_bench.execution.worker_process import call_in_worker
from dat_bench.methods import METHODS
from dat_bench.training.task import fit

DATA = blobs(classes=10, count=1000, shape=(28, 28, 1))
RECIPE = {"backbone": "small-cnn", "epochs": 6, "batch_size": 128, "trusted": 128}


def seconds(name):
    started = time.process_time()
    run = toy_run(name, dataset=DATA, noise="sym:0.5", precision="fp32", **RECIPE)
    list(fit(run.method, run.task))
    return time.process_time() - started


def print_costs(names):
    for name in ("confident-learning", "dividemix"):  # They import libraries when they first run.
        list(fit((run := toy_run(name)).method, run.task))
    before = min(seconds("ce"), seconds("ce"))
    for name in names:
        own, after = seconds(name), seconds("ce")
        cost, passes, before = 2 * own / (before + after), METHODS[name].passes, after
        print(f"{name:20}{cost:5.1f} for {passes:4g} passes: {cost / passes:.2f}", flush=True)


call_in_worker(partial(print_costs, sys.argv[1:] or [*METHODS]))
