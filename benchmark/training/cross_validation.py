"""Each sample's class probabilities, from networks that did not train on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax

from ..auditing.probabilities import FOLDS
from ..config.spec import RunSpec
from ..data.dataset import Dataset, Integers
from ..data.labelling import Labelling
from ..data.noise import Noise
from ..data.splits import Split, split_by_group, stratified_order
from ..utils.hashing import random_stream
from .label_audit import ROUNDS, fold_epochs
from .scoring import finite_logits
from .task import fit
from .train_run import set_up


@dataclass(frozen=True)
class Fold:
    """The held-out samples of one network, and its logits for them."""

    rows: Integers
    logits: NDArray[np.float32]


def fold_specs(spec: RunSpec, samples: int) -> list[RunSpec]:
    """A spec for each network. Its seed also says which round and which fold it is for."""
    recipe = spec.recipe.model_copy(update={"epochs": fold_epochs(spec.recipe, samples)})
    networks = (each for each in ROUNDS for _ in range(FOLDS))
    return [
        replace(spec, recipe=recipe, method=method, settings=settings, seed=seed)
        for seed, (method, settings) in enumerate(networks, spec.seed * FOLDS * len(ROUNDS))
    ]


def train_fold(
    spec: RunSpec,
    dataset: Dataset,
    noise: Noise,
    device: torch.device,
    report: Callable[[float], None],
) -> Fold:
    """`spec` is one of `fold_specs`. `report` gets the share of the epochs that are done."""
    audit_seed = spec.seed // (FOLDS * len(ROUNDS))
    given = noise.corrupt(dataset, audit_seed)
    order = stratified_order(given, random_stream(audit_seed, "folds", spec.seed // FOLDS))
    held = np.sort(split_by_group(order, FOLDS, dataset.groups)[spec.seed % FOLDS])
    split = Split(np.setdiff1d(order, held), held, held[:0])
    labelling = Labelling(given, split, noise.known_classes or dataset.num_classes)
    run = set_up(spec, dataset, labelling, device).start()
    for epoch, _ in enumerate(fit(run.method, run.task), 1):
        report(epoch / spec.recipe.epochs)
    logits = finite_logits(run.method.predictors(), run.scorer.val).mean(0).cpu().numpy()
    return Fold(held, logits)


def join_folds(folds: list[Fold], samples: int, classes: int) -> NDArray[np.float32]:
    logits = np.zeros((samples, classes), np.float32)
    for fold in folds:
        logits[fold.rows] += fold.logits / len(ROUNDS)
    return np.exp(log_softmax(logits, 1))
