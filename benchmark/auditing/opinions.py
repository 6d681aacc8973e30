"""Each sample's class probabilities, from networks that did not train on it."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from dat_bench.data.dataset import Dataset, Integers
from dat_bench.data.labelling import Labelling
from dat_bench.data.splits import Split, split_by_group, stratified_order
from dat_bench.hashing import random_stream
from dat_bench.methods import METHODS
from dat_bench.runner.job import Job
from dat_bench.runner.single import Single
from dat_bench.runner.worker import Worker
from dat_bench.training.loop import fit
from dat_bench.training.run import set_up
from dat_bench.training.scoring import finite_logits

FOLDS = 5
# A round of cross-validation each. GCE resists wrong labels; CE is quick to learn rare classes.
ROUNDS: tuple[tuple[str, dict[str, float]], ...] = (("ce", {}), ("gce", {"q": 0.7}))
# Networks learn the right labels before the wrong ones, so each trains only briefly.
_SHARE_OF_EPOCHS, _FEWEST_STEPS = 0.2, 250


@dataclass(frozen=True)
class Opinions:
    labels: Integers
    probabilities: NDArray[np.float64]
    # Summed over the networks.
    seconds: float


@dataclass(frozen=True)
class _Fold:
    rows: Integers
    labels: Integers
    logits: NDArray[np.float32]
    seconds: float


def cross_validate(single: Single, quiet: bool) -> Opinions:
    spec, count = single.job.spec, len(single.material.dataset.train_labels)
    steps = spec.recipe.steps_per_epoch(count * (FOLDS - 1) // FOLDS)
    epochs = max(int(_SHARE_OF_EPOCHS * spec.recipe.epochs), math.ceil(_FEWEST_STEPS / steps))
    recipe = spec.recipe.model_copy(update={"epochs": min(epochs, spec.recipe.epochs)})
    first_seed = spec.seed * FOLDS * len(ROUNDS)
    jobs = []
    for number in range(FOLDS * len(ROUNDS)):
        method, settings = ROUNDS[number // FOLDS]
        brief = replace(spec, recipe=recipe, settings=settings, seed=first_seed + number)
        jobs.append(replace(single.job, spec=brief, method=METHODS[method]))
    folds = single.carry_out(partial(_judge_fold, seed=spec.seed), jobs, quiet)
    labels, logits = np.empty(count, np.int64), np.zeros((count, len(single.classes)))
    for fold in folds:
        labels[fold.rows] = fold.labels
        logits[fold.rows] += fold.logits / len(ROUNDS)
    return Opinions(labels, np.exp(log_softmax(logits, 1)), sum(each.seconds for each in folds))


def _judge_fold(job: Job, dataset: Dataset, worker: Worker, seed: int) -> _Fold:
    spec, started = job.spec, time.perf_counter()
    given = spec.noise.corrupt(dataset, seed)
    order = stratified_order(given, random_stream(seed, "folds", spec.seed // FOLDS))
    held = np.sort(split_by_group(order, FOLDS, dataset.groups)[spec.seed % FOLDS])
    split = Split(np.setdiff1d(order, held), held, held[:0])
    classes = spec.noise.known_classes or dataset.num_classes
    run = set_up(
        spec,
        job.method,
        dataset,
        worker.device,
        labelling=Labelling(given, split, classes, None, None),
    )
    for epoch, _ in enumerate(fit(run.start().method, run.task), 1):
        worker.report_progress(epoch / spec.recipe.epochs)
    logits = finite_logits(run.method.predictors(), run.scorer.val).mean(0).cpu().numpy()
    return _Fold(held, given[held], logits, time.perf_counter() - started)
