"""On Linux, workers are forked from one server process, which imports torch once for all of them.

This module imports no library, so a command can start the server before its own imports.
"""

import io
import multiprocessing.context
import os
import signal
import sys
import threading
from functools import cache
from multiprocessing import reduction, spawn, util
from typing import Any

from ..utils.signals import blocked_signals

ENVIRONMENT = {
    # glibc otherwise hands every large tensor back to the kernel, and faults it in again at the
    # next step: up to 40% of a small network's time.
    "MALLOC_MMAP_THRESHOLD_": str(2**31 - 1),
    "MALLOC_TRIM_THRESHOLD_": str(2**33),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # torch's threads are set for each run; other libraries get one.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # cuBLAS repeats itself only with a fixed workspace.
}

if sys.platform != "linux":  # Windows cannot fork, and macOS's own libraries do not survive it.

    def worker_context() -> Any:
        """With no context, loky starts a new interpreter for each worker."""

else:
    from multiprocessing import forkserver, popen_forkserver

    _starting = threading.Lock()

    def worker_context() -> Any:
        """The multiprocessing context for workers. This starts the server, and does not wait."""
        with _starting, blocked_signals(signal.SIGINT, signal.SIGTERM):
            before = os.environ.copy()
            os.environ.update(ENVIRONMENT)
            try:
                _server(os.getpid()).ensure_running()
            finally:
                _set_environment(before)
        return _Context()

    @cache
    def _server(_owner: int) -> forkserver.ForkServer:
        """Python's own server is left to the user's program, whose children need other settings."""
        server = forkserver.ForkServer()
        server.set_forkserver_preload([f"{__package__}.preload"])
        return server

    def _set_environment(wanted: dict[str, str]) -> None:
        for name in os.environ.keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(wanted)

    def _close(*descriptors: int) -> None:
        for each in descriptors:
            os.close(each)

    class _Popen(popen_forkserver.Popen):
        _fds: list[int]

        def _launch(self, process: Any) -> None:
            # The user's script is left out, so that it needs no `if __name__ == "__main__"`.
            preparation = spawn.get_preparation_data(process.name)
            preparation = {k: v for k, v in preparation.items() if not k.startswith("init_main")}
            message = io.BytesIO()
            multiprocessing.context.set_spawning_popen(self)
            try:
                reduction.dump(preparation, message)
                reduction.dump(process, message)
            finally:
                multiprocessing.context.set_spawning_popen(None)
            try:
                self._fork(message)
            except ConnectionError, EOFError:
                # A server that was just killed counts as alive until its last thread ends.
                _server.cache_clear()
                self._fork(message)

        def _fork(self, message: io.BytesIO) -> None:
            worker_context()
            self.sentinel, pipe = _server(os.getpid()).connect_to_new_process(self._fds)
            # The worker takes the end of this pipe for its parent's death, so a copy stays open.
            self.finalizer = util.Finalize(self, _close, (os.dup(pipe), self.sentinel))
            with os.fdopen(pipe, "wb") as file:
                file.write(message.getbuffer())
            self.pid = forkserver.read_signed(self.sentinel)

    class _Process(multiprocessing.context.ForkServerProcess):
        _Popen = _Popen

        def __init__(self, env: dict[str, str], **options: Any) -> None:
            super().__init__(**options)
            # The caller's environment may have changed since the server started.
            self._environment = os.environ | env

        def run(self) -> None:
            _set_environment(self._environment)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
            super().run()

    class _Context(multiprocessing.context.ForkServerContext):
        Process = _Process
