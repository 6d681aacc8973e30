"""Train on the user's data, by one method or the best of a few, and keep the model."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import __version__
from ..data.dataset import Dataset
from ..data.labelling import draw_labelling
from ..execution.worker import Worker, checkpointed
from ..models.best_epoch import Fitted, best_epoch, predicting_networks, weights_of
from ..models.blueprint import Blueprint
from ..models.file import MODEL_START
from ..models.regression import fit_regression, regression_cost
from ..models.selection import REGRESSION, select
from ..planning.candidates import ALL_CANDIDATES, BUDGET, Candidates, choose_candidates
from ..planning.job import Job
from ..results.checkpoints import DamagedCheckpoint, decode, encode
from ..training.checkpointer import Checkpointer
from ..training.scoring import Diverged, accuracies
from ..training.state import TrainingState
from ..training.train_run import Run, set_up
from ..utils.errors import UsageError
from ..utils.files import atomic_bytes
from ..utils.hashing import digest
from ..utils.outputs import Output
from .single_run import SingleRun, plan_single_run

# With no validation labels, nothing can be chosen or stopped early, so a robust loss serves.
_UNVALIDATED = "gce"


@dataclass(frozen=True)
class Trained:
    """The model's scores are in percent, and None where there was nothing to score on."""

    path: Path
    # Of the first split. It is 0 for a regression alone.
    epoch: int
    epochs: int
    # Against noisy labels that were held out.
    val_acc: float | None
    test_acc: float | None
    balanced_acc: float | None
    method: str
    # The `val_acc` of all that was tried, over this many validation splits.
    tried: dict[str, float | None]
    splits: int
    beyond_the_budget: list[str]


def train(
    data: Any,
    out: str | Path,
    *,
    method: str = "auto",
    budget: float = BUDGET,
    seed: int = 0,
    quiet: bool = False,
    **options: Any,
) -> Trained:
    """Each network is saved at its best epoch on noisy validation labels, or without any its last.

    `options` are the flags of `dat-bench train`, with underscores. `budget` is in TFLOP.
    """
    is_chosen = method.strip().lower() == "auto"
    if not (isinstance(budget, int | float) and 0 < budget < 1e15):
        raise UsageError(f"Bad budget {budget!r}: give a positive number of TFLOP.")
    single = plan_single_run(data, ALL_CANDIDATES if is_chosen else method, seed, options, quiet)
    output = Output(Path(out).expanduser(), MODEL_START).check(single.plan.input_files)
    candidates = _candidates(single, budget) if is_chosen else _only(single.job)
    about = (single.classes, single.data.preprocessing, single.samples.columns)
    blueprint = Blueprint(single.job.spec, single.data.dataset.input_shape, *about)
    folder = output.path.with_name(f"{output.path.name}.unfinished")
    fits = _fits(single, candidates, blueprint, folder, quiet)

    chosen = select(fits)
    main = next(iter(chosen.parts))
    scores = accuracies(
        chosen.test_logits(fits).argmax(1) == fits[main][0].test_labels, fits[main][0].test_labels
    )
    facts: dict[str, Any] = {
        "epoch": fits[main][0].epoch,
        "epochs": single.job.spec.recipe.epochs,
        "val_acc": chosen.tried[chosen.name],
        **scores,
        "method": chosen.name,
        "tried": chosen.tried,
        "splits": len(fits[main]),
        "beyond_the_budget": candidates.beyond_the_budget,
    }
    spec = candidates.jobs.get(main, [single.job])[0].spec
    training = facts | {"spec": spec.as_dict(), "dat_bench": __version__}
    ngrams = single.data.extractor.ngrams() if single.data.extractor else None
    output.write(blueprint.file(fits, chosen, ngrams, training))
    for each in (*folder.glob("*.fitted"), *folder.glob("*.checkpoint")):
        each.unlink()
    with suppress(OSError):  # Someone may have put more into it.
        folder.rmdir()
    return Trained(output.path, **facts)


def _only(job: Job) -> Candidates:
    return Candidates({job.spec.method: [job]}, False, [])


def _candidates(single: SingleRun, budget: float) -> Candidates:
    jobs, dataset = single.plan.grid, single.data.dataset
    if not single.job.spec.recipe.val_fraction:
        return _only(next(each for each in jobs if each.spec.method == _UNVALIDATED))
    cost = regression_cost(len(dataset.train_labels), dataset.input_shape[0], dataset.num_classes)
    return choose_candidates(jobs, dataset, budget, cost)


def _fits(
    single: SingleRun, candidates: Candidates, blueprint: Blueprint, folder: Path, quiet: bool
) -> dict[str, list[Fitted]]:
    """Each fit is kept in `folder` as it ends, so that a stopped command goes on from there."""
    jobs = dict(candidates.jobs)
    if candidates.with_regression:  # Its jobs are CE's, under another id.
        jobs[REGRESSION] = [
            replace(each, spec=replace(each.spec, method_code=REGRESSION)) for each in jobs["ce"]
        ]

    def file(job: Job) -> Path:
        return folder / f"{digest([job.spec.run_id, __version__])}.fitted"

    def stored(job: Job) -> Fitted | None:
        with suppress(FileNotFoundError, DamagedCheckpoint):
            return Fitted(**decode(file(job).read_bytes())["fitted"])
        return None

    every = [job for each in jobs.values() for job in each]
    found = {job.spec.run_id: stored(job) for job in every}
    pending = [
        replace(
            job, checkpoint=None if job.debug else file(job).with_suffix(".checkpoint").absolute()
        )
        for job in sorted(every, key=lambda job: -job.cost)
        if found[job.spec.run_id] is None
    ]
    folder.mkdir(exist_ok=True)
    work = partial(_fit, blueprint, len(jobs) > 1)
    for job, fitted in single.each_result(work, pending, quiet):
        found[job.spec.run_id] = fitted
        if fitted:
            with atomic_bytes(file(job)) as part:
                part.write(encode({"fitted": vars(fitted)}))
    fits = {name: [found[job.spec.run_id] for job in each] for name, each in jobs.items()}
    finished = {name: [*filter(None, each)] for name, each in fits.items() if all(each)}
    if not finished.keys() - {REGRESSION}:
        raise UsageError("Every method diverged. Lower the rate, as with --set recipe.lr=0.0001.")
    return finished


def _fit(
    blueprint: Blueprint, may_diverge: bool, job: Job, dataset: Dataset, worker: Worker
) -> Fitted | None:
    """Every split has the labels and the scaling of the command's own seed."""
    given = job.noise.corrupt(dataset, blueprint.spec.seed)
    noise = replace(job.noise, draw=lambda *_: given)
    own = replace(job.spec, seed=blueprint.spec.seed)
    scaling = set_up(
        own, dataset, draw_labelling(own, dataset, noise), worker.device
    ).task.samples.scaling
    labelling = draw_labelling(job.spec, dataset, noise)

    def run(state: TrainingState | None) -> Run:
        return set_up(job.spec, dataset, labelling, worker.device, state, scaling=scaling)

    def trained(checkpointer: Checkpointer) -> Fitted:
        started = run(checkpointer.state).start()
        blueprint.check([*map(weights_of, predicting_networks(started))])
        return best_epoch(started, worker.report)

    try:
        return (
            fit_regression(run(None))
            if job.spec.method_code == REGRESSION
            else checkpointed(job, trained)
        )
    except Diverged:
        if not may_diverge:
            raise
        return None
