"""Signals, and child processes that leave Ctrl-C to their parent and never outlive it."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

_WATCH_SECONDS = 0.1


class Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended the work, in good order."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


@contextmanager
def deferred_stop_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in a list, and raise Stopped at the end, or at a second Ctrl-C."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number in received and number == signal.SIGINT:
            raise Stopped(number)
        received.append(number)

    in_main = threading.current_thread() is threading.main_thread()
    before = {
        each: signal.signal(each, note) for each in (signal.SIGINT, signal.SIGTERM) if in_main
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)  # None, if it was not set from Python.
    if received:
        raise Stopped(received[0])


@contextmanager
def blocked_signals(*numbers: int) -> Iterator[None]:
    """A process started meanwhile inherits the mask, so they cannot break into its imports."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def exit_with_parent(
    parent: int,
    told_to_stop: Callable[[], bool] = bool,
    before_exit: Callable[[bool], object] = bool,
) -> None:
    """End this process when its parent has gone or it is `told_to_stop`.

    `before_exit` is called first, and is told whether the parent has gone.
    """

    def watch() -> None:
        # On Windows, `os.getppid` goes on naming a parent that has died.
        orphaned = True
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if told_to_stop():
                    orphaned = False
                    break
                time.sleep(_WATCH_SECONDS)
        try:
            before_exit(orphaned)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
