"""What an audit knows of each sample: its probabilities, and its duplicates and neighbours."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ..auditing.features import centred
from ..auditing.neighbours import NeighbourIndex, Neighbours
from ..auditing.probabilities import (
    NEIGHBOURS,
    classifier_probabilities,
    out_of_sample_probabilities,
)
from ..auditing.sample_issues import NEAREST, duplicates_by, outliers_by, squared_distances
from ..config.data_options import DataOptions
from ..data.builtin import data_folder
from ..data.collection import Collection, as_text
from ..data.crowds.consensus import consensus
from ..data.dataset import Dataset, Integers
from ..data.ridge import Floats, kernel_features
from ..data.sources.classes import Classes
from ..data.sources.given_probabilities import read_probabilities
from ..data.sources.opening import labelled_samples, located
from ..data.sources.source import Overlap
from ..data.sources.summary import Summary, column_facts, heading
from ..execution.display import extraction_progress
from ..execution.worker import Worker
from ..methods import METHODS
from ..planning.job import Job
from ..training.cross_validation import Fold, fold_specs, join_folds, train_fold
from ..utils.errors import UsageError, as_usage_error
from .audit_votes import CrowdAudit
from .single_run import SingleRun

# Where the user changes only these of a recipe, they have chosen features, and no training.
_OF_FEATURES = {"backbone", "frozen", "ngrams", "image_size", "val_fraction"}


@dataclass(frozen=True)
class Evidence:
    samples: Collection
    classes: Classes
    labels: Integers
    probabilities: NDArray[Any]
    truth: Integers | None
    # For the probabilities alone.
    seconds: float = 0
    # They have weighed the annotators' votes.
    by_votes: bool = False
    crowd: CrowdAudit | None = None
    # These name samples by their `row`. Without inputs, there are none.
    duplicates: pd.DataFrame | None = None
    outliers: pd.DataFrame | None = None
    test: Collection | None = None
    # The decoded images, if there are any.
    pixels: NDArray[Any] | None = None
    remarks: list[str] = field(default_factory=list)


def given_evidence(
    data: Any, pred_probs: Any, options: dict[str, Any], quiet: bool
) -> tuple[Evidence, list[Path]]:
    """From the user's own probabilities. Also the files that were read."""
    folder = data_folder(options.pop("data_dir", None))
    given = {name: value for name, value in options.items() if value is not None}
    for unused in given.keys() - {*DataOptions.model_fields} | given.keys() & {
        "annotations",
        "test",
    }:
        raise UsageError(
            f"--pred-probs needs no model, so it takes no --{unused.replace('_', '-')}."
        )
    with as_usage_error():
        samples = labelled_samples(data, folder, DataOptions(**given).columns())
    source, started = located(pred_probs, folder), time.perf_counter()
    probabilities, classes = read_probabilities(source, len(samples), Classes.of(samples))
    labels, truth = (
        None if each is None else classes.number(each, samples)
        for each in (samples.labels, samples.true_labels)
    )
    title = heading(samples.name, len(samples), classes.names)
    Summary(title, column_facts(samples), samples.left_out).show(quiet)
    seconds = time.perf_counter() - started
    files = [each for each in (samples.file, source) if isinstance(each, Path)]
    return Evidence(samples, classes, np.asarray(labels), probabilities, truth, seconds), files


def gather_evidence(single: SingleRun, classifier: Any, quiet: bool) -> Evidence:
    job, data, (overlap, remarks) = single.job, single.data, _overlap(single)
    dataset, test_inputs = _inputs(single, overlap, quiet)
    labels, classes = job.noise.corrupt(dataset, job.spec.seed), Classes((*single.classes,))
    is_raw = dataset.tokenised or len(dataset.input_shape) > 1

    started, recipe = time.perf_counter(), job.spec.recipe
    # Text features have a scale that means something. Tables' are standardised already.
    standardise = not is_raw and (recipe.normalise or not single.source.is_users)
    features = centred(dataset.train_inputs, standardise)
    index = NeighbourIndex(features)
    neighbours = index.among_themselves(NEIGHBOURS)

    def predicted() -> NDArray[Any]:
        known = labels, len(classes.names), dataset.groups
        if classifier is not None:
            return classifier_probabilities(classifier, dataset.train_inputs, *known, job.spec.seed)
        trains = (
            job.changed_recipe.keys() - _OF_FEATURES
            if recipe.frozen
            else job.changed_recipe.keys() - {"val_fraction"}
        )
        if is_raw or trains:
            return cross_validate(single, quiet)
        return out_of_sample_probabilities(features, *known, neighbours, job.spec.seed)

    crowd, by_votes = None, False
    if (annotated := single.source.annotated) and job.noise.kind == "given":
        # Pixels and tokens say little by themselves, so a model's predictions stand in for them.
        inputs = (
            np.log(predicted() + 1e-6) if is_raw or classifier is not None else dataset.train_inputs
        )
        found = consensus(annotated.votes, kernel_features(inputs, np.arange(len(labels))))
        crowd, by_votes = CrowdAudit.of(annotated, found, dataset.true_labels), not found.by_rules
        remarks += crowd.remarks
    probabilities = found.probabilities if by_votes else predicted()
    evidence = Evidence(
        samples=single.samples,
        classes=classes,
        labels=labels,
        probabilities=probabilities,
        truth=dataset.truth if dataset.knows_truth else None,
        seconds=time.perf_counter() - started,
        by_votes=by_votes,
        crowd=crowd,
        test=overlap.test,
        remarks=remarks,
    )
    if single.samples.kind == "images":
        pixels = data.extractor.train.array if data.extractor else dataset.train_inputs
        evidence = replace(evidence, pixels=pixels)
    searches = [(neighbours, squared_distances(features, features, neighbours))]
    if dataset.tokenised:  # Token numbers have no distances, so only copies are found.
        searches = [(neighbours, np.zeros_like(searches[0][1]))]
    elif test_inputs is not None:
        tested = centred(test_inputs, standardise, like=dataset.train_inputs)
        nearest = index.nearest(tested, min(NEAREST, neighbours.indices.shape[1]))
        searches.append((nearest, squared_distances(tested, features, nearest)))
    return _with_duplicates(evidence, overlap, searches)


def _overlap(single: SingleRun) -> tuple[Overlap, list[str]]:
    """A fault in the test set is no reason to refuse an audit of the training set."""
    try:
        return single.source.overlap(single.data.preprocessing, True), []
    except UsageError as error:
        remark = f"The test set was not searched for duplicates. {error}"
        return single.source.overlap(single.data.preprocessing, False), [remark]


def _inputs(
    single: SingleRun, overlap: Overlap, quiet: bool
) -> tuple[Dataset, NDArray[Any] | None]:
    """The data set and the test inputs, as frozen features if the recipe has them."""
    data, test = single.data, overlap.test_inputs
    if data.extractor is None:
        return data.dataset, test.array if test else None
    data = replace(data, extractor=replace(data.extractor, test=test or data.extractor.test))
    device = torch.device(single.plan.machine.devices[0])
    with extraction_progress(single.job, quiet) as progress:
        dataset = data.with_features(device, single.job.spec.precision, progress)
    return dataset, dataset.test_inputs if test else None


def _with_duplicates(
    evidence: Evidence, overlap: Overlap, searches: list[tuple[Neighbours, Floats]]
) -> Evidence:
    labels = [evidence.labels]
    if test := overlap.test:
        named = test.best_labels
        labels.append(
            evidence.classes.lookup(as_text([""] * len(test)) if named is None else named)
        )
    duplicates = duplicates_by(overlap.copies, np.concatenate(labels), searches)
    at = duplicates["row"] + len(evidence.labels) * (duplicates["part"] == "test")
    names = np.array([*evidence.classes.names, ""], object)[np.concatenate(labels)[at]]
    duplicates.insert(3, "label", names)
    return replace(evidence, duplicates=duplicates, outliers=outliers_by(searches[0][1]))


def cross_validate(single: SingleRun, quiet: bool) -> Floats:
    samples = len(single.data.dataset.train_labels)
    specs = fold_specs(single.job.spec, samples)
    jobs = [replace(single.job, spec=each, method=METHODS[each.method]) for each in specs]
    ended = sorted(single.each_result(_train_fold, jobs, quiet), key=lambda e: e[0].spec.seed)
    return join_folds([fold for _, fold in ended], samples, len(single.classes))


def _train_fold(job: Job, dataset: Dataset, worker: Worker) -> Fold:
    return train_fold(job.spec, dataset, job.noise, worker.device, worker.report)
