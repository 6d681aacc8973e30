import os
import sys
import time
import warnings
from contextlib import closing

from dat_bench.execution.worker_process import WorkerGroup


def test_a_worker_that_has_grown_is_replaced_without_a_warning():
    def keep(size):
        vars(sys).setdefault("kept", []).append(b"x" * size)
        time.sleep(1.1 * bool(size))  # loky looks at the memory once a second.
        return os.getpid()

    found = []
    with warnings.catch_warnings(record=True) as said, closing(WorkerGroup(["cpu"], 1)) as workers:
        warnings.simplefilter("always")
        for size in (0, 350_000_000, 0):
            workers.processes[0].submit(keep, size)
            found.append(workers.processes[0].future.result())
    assert found[0] == found[1] != found[2]
    assert [str(each.message) for each in said if each.category is UserWarning] == []
