"""The ways in which a job can end with no result."""

from dataclasses import dataclass
from enum import Enum, auto

from ..data.dataset import Dataset
from ..planning.job import Job
from ..results.record import Record
from ..training.train_run import new_record
from ..utils.errors import UsageError, one_line


class Cause(Enum):
    ERROR = auto()  # The job raised, or ran out of time.
    BAD_INPUT = auto()  # The user must mend something.
    OUT_OF_MEMORY = auto()
    DIED = auto()  # Its process was killed.
    STOPPED = auto()  # By SIGTERM, or by the loss of its machine.
    NOT_STARTED = auto()  # The worker never got as far as the job.
    MISMATCH = auto()  # A cluster's worker has other code or data than the command.


@dataclass(frozen=True)
class Crash:
    """After a crash, the worker process is replaced."""

    reason: str
    cause: Cause = Cause.ERROR
    # With its traceback and the curves so far, if the run could make one.
    record: Record | None = None


class Mismatch(Exception):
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
    causes: dict[type, Cause] = {
        Mismatch: Cause.MISMATCH,
        CannotStart: Cause.NOT_STARTED,
        UsageError: Cause.BAD_INPUT,
    }
    if type(error) in causes:
        return Crash(str(error), causes[type(error)])
    cause = Cause.OUT_OF_MEMORY if is_out_of_memory(error) else Cause.ERROR
    return Crash(one_line(error)[:500], cause)


def record_of(outcome: Record | Crash, job: Job, dataset: Dataset) -> Record:
    """The record to store, however the job ended."""
    if isinstance(outcome, Crash):
        failure = outcome.record or new_record(job.spec, dataset)
        outcome = failure.model_copy(update={"reason": outcome.reason})
    asked = ("changed_settings", "changed_recipe", "source")
    return outcome.model_copy(update={name: getattr(job, name) for name in asked})
