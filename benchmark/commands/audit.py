"""Rank the samples of a data set by how likely their labels are wrong."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..auditing.cross_validation import (
    Fold,
    OutOfSample,
    fold_specs,
    join_folds,
    train_fold,
)
from ..auditing.label_issues import LabelIssues, find_label_issues, issues_by_consensus
from ..data.collection import short_list
from ..data.crowds.consensus import consensus
from ..data.dataset import Dataset
from ..data.ridge import kernel_features
from ..data.sources.annotated import Annotated
from ..data.sources.sample_hashes import fingerprints
from ..execution.worker import Worker
from ..methods import METHODS
from ..planning.job import Job
from ..report.gallery import gallery
from ..training.scoring import detection_scores
from ..utils.errors import UsageError
from ..utils.outputs import Output, checksum
from .audit_votes import (
    CrowdAudit,
    consensus_by_inputs,
    crowd_outputs,
    votes_alone,
)
from .single_run import SingleRun, plan_single_run

# Below this agreement with the labels, the networks' own errors are a large part of the estimate.
_WEAK_AGREEMENT = 0.75


@dataclass(frozen=True)
class Audit:
    # Every sample, the most suspect first. With votes alone, this and the matrix are empty.
    suspects: pd.DataFrame
    # With votes alone, the share of the votes that are wrong.
    noise_rate: float
    # Rows are true classes, and columns given labels.
    transition: pd.DataFrame
    remarks: list[str]
    files: list[Path]
    # With annotations: a row for each sample, and one for each annotator.
    consensus: pd.DataFrame | None = None
    annotators: pd.DataFrame | None = None


def audit(
    data: Any = None,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    quiet: bool = False,
    **options: Any,
) -> Audit:
    """`options` are the flags of `dat-bench audit`, with underscores. No `out`, no files."""
    folder = None if out is None else Path(out).expanduser()
    if options.get("annotations") is not None and (alone := votes_alone(data, options, quiet)):
        return _audit_votes(alone, folder, options["annotations"])
    if data is None:
        raise UsageError("Name the data to audit, or give --annotations.")
    single = plan_single_run(data, "ce", seed, {"val_fraction": 0} | options, quiet, is_audit=True)
    annotated = single.source.annotated if single.job.noise.kind == "given" else None
    outputs = [] if folder is None else _outputs(folder) + crowd_outputs(folder) * bool(annotated)
    files = [each.check(single.plan.input_files).path for each in outputs]
    crowd = None
    if annotated:
        predicted, crowd, by_rules = _by_votes(single, annotated, quiet)
        issues = issues_by_consensus(predicted.probabilities, predicted.labels)
    if not annotated or by_rules:
        predicted = cross_validate(single, quiet)
        issues = find_label_issues(predicted.probabilities, predicted.labels)
    samples, classes = single.samples, np.array(single.classes, object)
    columns = {
        "id": samples.ids,
        "label": classes[predicted.labels],
        "suggested_label": classes[issues.suggestions],
        "score": issues.scores.round(8),
        "flagged": issues.flagged,
        "fingerprint": fingerprints(samples),
    }
    suspects = pd.DataFrame(columns).iloc[np.argsort(-issues.scores, kind="stable")]
    transition = pd.DataFrame(issues.transition.round(6), single.classes, single.classes)
    truth = _against_truth(single, predicted, issues)
    remarks = _remarks(single, predicted, issues, truth, not crowd or by_rules)
    remarks += crowd.remarks if crowd else []
    if files:
        summary_file, suspects_file, transition_file, gallery_file, *others = outputs
        suspects_file.write_table(suspects.columns, suspects.itertuples(index=False, name=None))
        transition_file.write_table(["true class", *classes], transition.itertuples(name=None))
        summary = {
            "noise_rate": round(issues.noise_rate, 6),
            "samples": len(suspects),
            "flagged": int(issues.flagged.sum()),
            "training_seconds": round(predicted.seconds, 2),
            **truth,
            "suspects_sha256": checksum(suspects_file.path),
        }
        summary_file.write(json.dumps(summary, indent=2) + "\n")
        resizing = single.data.preprocessing.resizing
        facts = {"rate": issues.noise_rate, "remarks": remarks}
        gallery_file.write(gallery(samples, suspects, transition, resizing, **facts) + "\n")
        if crowd:
            crowd.write(others)
    tables = (crowd.consensus, crowd.annotators) if crowd else ()
    suspects = suspects.reset_index(drop=True)
    return Audit(suspects, issues.noise_rate, transition, remarks, files, *tables)


def _audit_votes(annotated: Annotated, folder: Path | None, given: Any) -> Audit:
    outputs = crowd_outputs(folder) if folder else []
    files = [each.check([given] * isinstance(given, str | Path)).path for each in outputs]
    votes, found = annotated.votes, consensus(annotated.votes)
    crowd = CrowdAudit.of(annotated, found, None)
    if outputs:
        crowd.write(outputs)
    rate = 1 - float(found.probabilities[votes.samples, votes.labels].mean())
    empty = pd.DataFrame()
    return Audit(empty, rate, empty, crowd.remarks, files, crowd.consensus, crowd.annotators)


def _by_votes(
    single: SingleRun, annotated: Annotated, quiet: bool
) -> tuple[OutOfSample, CrowdAudit, bool]:
    dataset, started = single.data.dataset, time.perf_counter()
    if dataset.tokenised or len(dataset.input_shape) > 1:
        # Pixels and tokens say little by themselves, so networks' predictions stand in for them.
        logs = np.log(cross_validate(single, quiet).probabilities + 1e-6)
        found = consensus(annotated.votes, kernel_features(logs, np.arange(len(logs))))
    else:
        [found] = single.results(consensus_by_inputs, [single.job], quiet)
    seconds = time.perf_counter() - started
    crowd = CrowdAudit.of(annotated, found, dataset.true_labels)
    predicted = OutOfSample(dataset.train_labels, found.probabilities.astype(float), seconds)
    return predicted, crowd, found.by_rules


def cross_validate(single: SingleRun, quiet: bool) -> OutOfSample:
    samples = len(single.data.dataset.train_labels)
    specs = fold_specs(single.job.spec, samples)
    jobs = [replace(single.job, spec=each, method=METHODS[each.method]) for each in specs]
    return join_folds(single.results(_train_fold, jobs, quiet), samples, len(single.classes))


def _train_fold(job: Job, dataset: Dataset, worker: Worker) -> Fold:
    return train_fold(job.spec, dataset, job.noise, worker.device, worker.report)


def _outputs(folder: Path) -> list[Output]:
    """An earlier audit may be replaced, unless someone has since worked on its list."""
    summary, suspects = folder / "summary.json", folder / "suspects.csv"
    # If the folder was copied here, only the summary's checksum shows that the list is unedited.
    untouched = suspects.is_file() and summary.is_file()
    untouched = untouched and checksum(suspects).encode() in summary.read_bytes()
    return [
        Output(summary, rb'\{\s+"noise_rate".*"suspects_sha256"'),
        Output(suspects, b"id," if untouched else None),
        Output(folder / "transition.csv", b"true class," if untouched else None),
        Output(folder / "gallery.html", b"<!doctype html>" if untouched else None),
    ]


def _against_truth(
    single: SingleRun, predicted: OutOfSample, issues: LabelIssues
) -> dict[str, float]:
    dataset = single.data.dataset
    if not dataset.knows_truth:
        return {}
    wrong = predicted.labels != dataset.truth
    return {"true_noise_rate": round(float(wrong.mean()), 6)} | detection_scores(
        wrong, issues.scores
    )


def _remarks(
    single: SingleRun,
    predicted: OutOfSample,
    issues: LabelIssues,
    truth: dict[str, float],
    by_networks: bool,
) -> list[str]:
    remarks = []
    if truth:
        remarks.append(f"By the true labels, {truth['true_noise_rate']:.1%} are wrong.")
    if "ap" in truth:
        remarks[-1] += f" Average precision is {truth['ap']:.1f}%, and AUROC {truth['auroc']:.1f}%."
    if not by_networks:
        return remarks
    if (agreement := np.mean(issues.suggestions == predicted.labels)) < _WEAK_AGREEMENT:
        scratch = single.samples.kind == "images" and not single.job.spec.recipe.is_pretrained
        remarks.append(
            f"The networks agree with only {agreement:.0%} of the labels. If the classes are hard "
            "to tell apart, their own errors inflate the estimate."
            + " On photographs, --frozen does far better."
            * scratch
        )
    if unlearned := sorted({*predicted.labels.tolist()} - {*issues.suggestions.tolist()}):
        names = short_list([single.classes[each] for each in unlearned])
        remarks.append(
            f"No sample is predicted as {names}, so the scores of those labels mean little."
        )
    return remarks
