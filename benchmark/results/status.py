"""How far the sweeps in a results folder have come."""

from dataclasses import dataclass
from pathlib import Path

from ..utils.errors import UsageError
from .claims import (
    Claim,
    PlannedRun,
    Progress,
    checkpoint_file,
    claimed_runs,
    sweeps_in,
)
from .folder import read_folders


@dataclass(frozen=True)
class Status:
    """Runs go by their descriptions where a sweep has planned them, else by their ids."""

    done: int
    running: list[tuple[str, Progress]]
    # With their reasons.
    failed: list[tuple[str, str]]
    # With whether each has a checkpoint to go on from.
    missing: list[tuple[str, bool]]
    # For the running and the missing, at the present number of workers, or with none on one.
    seconds_left: float | None
    # Those of the sweeps that are not finished.
    commands: list[str]


def status(*results: str | Path) -> Status:
    """Several folders count as one, as the shards of a grid do."""
    folders = [Path(each).expanduser() for each in results or ["results"]]
    sweeps = [sweep for folder in folders for sweep in sweeps_in(folder)]
    planned = {run_id: run for sweep in sweeps for run_id, run in sweep.runs.items()}
    # Read before the records, so that a run which ends in between counts as done, not as missing.
    claims = {each: Claim(folder, each) for folder in folders for each in claimed_runs(folder)}
    held = {run_id: claim.progress() for run_id, claim in claims.items() if claim.is_held()}
    records = {each.run_id: each for each in read_folders(folders, required=False)}
    if not (records or planned):
        raise UsageError(f"No sweep has run in {', '.join(map(str, folders))}.")
    done = {run_id: each.seconds or 0 for run_id, each in records.items() if each.status == "ok"}
    running = {run_id: each for run_id, each in held.items() if run_id not in done}
    idle = [each for each in {**planned, **records} if each not in done and each not in running]
    missing = [each for each in idle if each not in records]

    def named(run_id: str) -> str:
        return planned[run_id].description if run_id in planned else run_id

    def resumable(run_id: str) -> bool:
        return any(checkpoint_file(folder, run_id).is_file() for folder in folders)

    unfinished = (each for each in sweeps if not each.runs.keys() <= done.keys())
    return Status(
        done=len(done),
        running=[(named(run_id), each) for run_id, each in running.items()],
        failed=[(named(each), records[each].reason) for each in idle if each in records],
        missing=[(named(each), resumable(each)) for each in missing],
        seconds_left=_seconds_left(planned, done, running, missing),
        commands=list(dict.fromkeys(each.command for each in unfinished if each.command)),
    )


def _seconds_left(
    planned: dict[str, PlannedRun],
    done: dict[str, float],
    running: dict[str, Progress],
    missing: list[str],
) -> float | None:
    timed = [(planned[each].cost, done[each]) for each in done.keys() & planned]
    going = [(planned[each].cost, running[each]) for each in running.keys() & planned]
    timed += [(cost * each.gained, each.seconds) for cost, each in going]
    left = sum(planned[each].cost for each in missing)
    left += sum(cost * (1 - each.share) for cost, each in going)
    if not (cost := sum(cost for cost, _ in timed)):
        return None if left else 0
    return left * sum(seconds for _, seconds in timed) / cost / max(1, len(running))
