"""The ways in which work ends with no result."""

from dataclasses import dataclass
from typing import Literal

from dat_bench.errors import UsageError, one_line
from dat_bench.store.record import Record

Kind = Literal[
    "error",  # The job failed.
    "again",  # The job is to be started again.
    "input",  # The user must mend something.
    "died",
    "stopped",  # By SIGTERM, or by the loss of its machine.
    "unstarted",  # The worker never got as far as the job.
    "memory",
    "untrusted",
]


@dataclass(frozen=True)
class Crash:
    """The process in which it happened is replaced."""

    reason: str
    kind: Kind = "error"
    # With its traceback and the curves so far, if the run could make one.
    record: Record | None = None


class Untrusted(Exception):
    """A worker's code or data is not the command's."""


class CannotStart(Exception):
    """A worker cannot use its device."""


def is_out_of_memory(error: BaseException) -> bool:
    """cuBLAS, cuDNN and the allocator each have their own words for it."""
    text = one_line(error).lower()
    return any(each in text for each in ("outofmemory", "out of memory", "alloc_failed"))


def is_nondeterministic(error: BaseException) -> bool:
    return "does not have a deterministic implementation" in str(error)


def crash_of(error: BaseException) -> Crash:
    kinds: dict[type, Kind] = {
        Untrusted: "untrusted",
        CannotStart: "unstarted",
        UsageError: "input",
    }
    if type(error) in kinds:
        return Crash(str(error), kinds[type(error)])
    return Crash(one_line(error)[:500], "memory" if is_out_of_memory(error) else "error")
