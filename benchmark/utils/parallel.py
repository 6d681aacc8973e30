"""Plain work, such as decoding and drawing, spread over the cores."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import starmap
from typing import Any

import joblib
from joblib.externals.loky import ProcessPoolExecutor

from .signals import blocked_signals, exit_with_parent


def parallel_map[T](
    function: Callable[..., T], calls: Iterable[tuple[Any, ...]], most: int
) -> Iterator[T]:
    """The results in order, from at most `most` processes. For one, no process is started."""
    if (workers := min(joblib.cpu_count(), most)) <= 1:
        yield from starmap(function, calls)
        return
    executor = ProcessPoolExecutor(workers, initializer=exit_with_parent, initargs=[os.getpid()])
    try:
        ahead: deque[Future[T]] = deque()
        for arguments in calls:
            with blocked_signals(signal.SIGINT):
                ahead.append(executor.submit(function, *arguments))
            if len(ahead) > 2 * workers:  # Or a slow reader would let results fill the memory.
                yield ahead.popleft().result()
        yield from (each.result() for each in ahead)
    finally:
        executor.shutdown(kill_workers=True)
