"""Rank the samples of a data set by how likely their labels are wrong."""

import json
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
from ..auditing.label_issues import LabelIssues, find_label_issues
from ..data.collection import short_list
from ..data.dataset import Dataset
from ..data.sources.sample_hashes import fingerprints
from ..execution.worker import Worker
from ..methods import METHODS
from ..planning.job import Job
from ..report.gallery import gallery
from ..training.scoring import detection_scores
from ..utils.outputs import Output, checksum
from .single_run import SingleRun, plan_single_run

# Below this agreement with the labels, the networks' own errors are a large part of the estimate.
_WEAK_AGREEMENT = 0.75


@dataclass(frozen=True)
class Audit:
    # Every sample, the most suspect first.
    suspects: pd.DataFrame
    noise_rate: float
    # Rows are true classes, and columns given labels.
    transition: pd.DataFrame
    remarks: list[str]
    files: list[Path]


def audit(
    data: Any, out: str | Path | None = None, *, seed: int = 0, quiet: bool = False, **options: Any
) -> Audit:
    """`options` are the flags of `dat-bench audit`, with underscores. No `out`, no files."""
    single = plan_single_run(data, "ce", seed, {"val_fraction": 0} | options, quiet, is_audit=True)
    outputs = [] if out is None else _outputs(Path(out).expanduser())
    files = [each.check(single.plan.input_files).path for each in outputs]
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
    remarks = _remarks(single, predicted, issues, truth)
    if files:
        summary_file, suspects_file, transition_file, gallery_file = outputs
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
    return Audit(suspects.reset_index(drop=True), issues.noise_rate, transition, remarks, files)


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
    single: SingleRun, predicted: OutOfSample, issues: LabelIssues, truth: dict[str, float]
) -> list[str]:
    remarks = []
    if truth:
        remarks.append(f"By the true labels, {truth['true_noise_rate']:.1%} are wrong.")
    if "ap" in truth:
        remarks[-1] += f" Average precision is {truth['ap']:.1f}%, and AUROC {truth['auroc']:.1f}%."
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
