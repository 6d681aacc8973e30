"""Find the wrong labels, duplicates and outliers of a data set."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..auditing.checked_sample import draw_sample, read_verdicts
from ..auditing.class_issues import class_noise, confused_pairs
from ..auditing.label_issues import LabelIssues, find_label_issues, issues_by_consensus
from ..auditing.noise_rate import NoiseRate, checked_noise_rate
from ..data.collection import Collection, short_list
from ..data.crowds.consensus import consensus
from ..data.sources.annotated import Annotated
from ..data.sources.classes import Classes
from ..data.sources.sample_hashes import fingerprints
from ..report.gallery import gallery
from ..training.scoring import detection_scores
from ..utils.errors import UsageError
from ..utils.naming import counted
from .audit_evidence import Evidence, gather_evidence, given_evidence
from .audit_files import AuditFiles
from .audit_votes import CrowdAudit, votes_alone
from .single_run import plan_single_run


@dataclass(frozen=True)
class Audit:
    """Each table is as its file has it. With votes alone, only the crowd's are filled."""

    rate: NoiseRate
    remarks: list[str]
    files: list[Path] = field(default_factory=list)
    # Every sample, the most suspect first.
    suspects: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Rows are true classes, and columns given labels.
    transition: pd.DataFrame = field(default_factory=pd.DataFrame)
    # In the order of the data, with a column for each class of `transition`.
    probabilities: NDArray[np.float32] | None = None
    classes: pd.DataFrame | None = None
    confusions: pd.DataFrame | None = None
    sample: pd.DataFrame | None = None
    duplicates: pd.DataFrame | None = None
    outliers: pd.DataFrame | None = None
    consensus: pd.DataFrame | None = None
    annotators: pd.DataFrame | None = None

    @property
    def noise_rate(self) -> float:
        return self.rate.estimate


def audit(
    data: Any = None,
    out: str | Path | None = None,
    *,
    pred_probs: Any = None,
    classifier: Any = None,
    checked: Any = None,
    seed: int = 0,
    quiet: bool = False,
    **options: Any,
) -> Audit:
    """`options` are the flags of `dat-bench audit`, with underscores. No `out`, no files.

    `classifier` is a scikit-learn classifier, to be cross-validated in place of the usual model.
    """
    files = AuditFiles(None if out is None else Path(out).expanduser(), checked)
    if pred_probs is not None:
        if classifier is not None:
            raise UsageError("Give pred_probs or a classifier, not both.")
        evidence, read = given_evidence(
            pred_probs if data is None else data, pred_probs, options, quiet
        )
        files.check(read, inputs=False)
    elif options.get("annotations") is not None and (alone := votes_alone(data, options, quiet)):
        files.check([options["annotations"]], labels=False, inputs=False, votes=True)
        return _of_votes(alone, files)
    elif data is None:
        raise UsageError("Name the data to audit, or give --annotations.")
    else:
        single = plan_single_run(data, "ce", seed, {"val_fraction": 0} | options, quiet, True)
        votes = bool(single.source.annotated) and single.job.noise.kind == "given"
        files.check(single.plan.input_files, votes=votes)
        if checked is not None:  # A fault in the verdicts should show before any training.
            read_verdicts(checked, _sample(single.samples, seed), Classes((*single.classes,)))
        evidence = gather_evidence(single, classifier, quiet)
    return _of_labels(evidence, checked, seed, files)


def _sample(samples: Collection, seed: int) -> pd.DataFrame:
    columns = {"id": samples.ids, "label": samples.labels, "fingerprint": fingerprints(samples)}
    return pd.DataFrame(columns).iloc[draw_sample(len(samples), seed)]


def _of_votes(annotated: Annotated, files: AuditFiles) -> Audit:
    votes, found = annotated.votes, consensus(annotated.votes)
    crowd = CrowdAudit.of(annotated, found, None)
    files.write_tables(consensus=crowd.consensus, annotators=crowd.annotators)
    rate = issues_by_consensus(found.probabilities[votes.samples], votes.labels).rate
    return Audit(
        rate, crowd.remarks, files.written, consensus=crowd.consensus, annotators=crowd.annotators
    )


def _of_labels(evidence: Evidence, checked: Any, seed: int, files: AuditFiles) -> Audit:
    samples, labels, names = evidence.samples, evidence.labels, [*evidence.classes.names]
    judge = issues_by_consensus if evidence.by_votes else find_label_issues
    issues, classes = judge(evidence.probabilities, labels), np.array(names, object)
    columns = {
        "id": samples.ids,
        "label": classes[labels],
        "suggested_label": classes[issues.suggestions],
        "score": issues.scores.round(8),
        "flagged": issues.flagged,
        "review": issues.review,
        "fingerprint": fingerprints(samples),
    }
    table, drawn = pd.DataFrame(columns), draw_sample(len(labels), seed)
    sample = table.loc[drawn, ["id", "label", "fingerprint"]].reset_index(drop=True)
    sample.insert(2, "verdict", "")
    rate, remarks = issues.rate, []
    if checked is not None:
        wrong = read_verdicts(checked, sample, evidence.classes)
        rate = checked_noise_rate(wrong)
        remarks.append(f"It rests on {counted(len(wrong), 'verdict')}.")
    truth = _against_truth(evidence, issues)
    crowd = evidence.crowd
    found = Audit(
        rate=rate,
        remarks=remarks + _remarks(evidence, issues, truth),
        suspects=table.iloc[np.argsort(-issues.scores, kind="stable")].reset_index(drop=True),
        transition=pd.DataFrame(issues.transition.round(6), names, names),
        probabilities=evidence.probabilities,
        classes=class_noise(issues, labels, names),
        confusions=confused_pairs(issues, names),
        sample=sample,
        duplicates=_with_ids(evidence.duplicates, samples, evidence.test),
        outliers=_with_ids(evidence.outliers, samples, None),
        consensus=crowd.consensus if crowd else None,
        annotators=crowd.annotators if crowd else None,
    )
    if files.folder:
        files.write_tables(**{k: v for k, v in vars(found).items() if isinstance(v, pd.DataFrame)})
        files.write_probabilities(evidence.probabilities)
        counts = {
            "samples": len(labels),
            "flagged": int(issues.flagged.sum()),
            "review": int(issues.review.sum()),
        }
        files.write_summary(
            rate,
            counts | {"training_seconds": round(evidence.seconds, 2)} | truth,
        )
        kinds = {"duplicates": evidence.duplicates, "outliers": evidence.outliers}
        texts = [rate.describe(), *found.remarks]
        files.write_page(
            gallery(samples, evidence.pixels, table, drawn, found.transition, texts, **kinds)
        )
    return replace(found, files=files.written)


def _with_ids(
    table: pd.DataFrame | None, samples: Collection, test: Collection | None
) -> pd.DataFrame | None:
    if table is None:
        return None
    parts = table["part"] if "part" in table else ["train"] * len(table)
    ids = {"train": samples.ids, "test": test.ids if test else ()}
    named = [ids[part][row] for part, row in zip(parts, table["row"], strict=True)]
    return table.assign(row=named).rename(columns={"row": "id"})


def _against_truth(evidence: Evidence, issues: LabelIssues) -> dict[str, float]:
    if evidence.truth is None:
        return {}
    wrong = evidence.labels != evidence.truth
    after = np.where(issues.flagged, issues.suggestions, evidence.labels) != evidence.truth
    rates = {"true_noise_rate": wrong.mean(), "true_noise_rate_corrected": after.mean()}
    return {k: round(float(v), 6) for k, v in rates.items()} | detection_scores(
        wrong, issues.scores
    )


def _remarks(evidence: Evidence, issues: LabelIssues, truth: dict[str, float]) -> list[str]:
    remarks = []
    if truth:
        remarks.append(
            f"By the true labels, {truth['true_noise_rate']:.1%} are wrong, and "
            f"{truth['true_noise_rate_corrected']:.1%} would be after the corrections."
        )
    if "ap" in truth:
        remarks[-1] += f" Average precision is {truth['ap']:.1f}%, and AUROC {truth['auroc']:.1f}%."
    if issues.rate.is_model_weak and evidence.samples.kind == "images":
        remarks.append("On photographs, --frozen does far better than a network from scratch.")
    if unlearned := sorted({*evidence.labels.tolist()} - {*issues.suggestions.tolist()}):
        names = short_list([evidence.classes.names[each] for each in unlearned])
        remarks.append(
            f"No sample is predicted as {names}, so the scores of those labels mean little."
        )
    if evidence.duplicates is not None and evidence.outliers is not None:
        own = evidence.duplicates[evidence.duplicates["part"] == "train"]
        remarks.append(
            f"Duplicates: {len(own):,}, of which {own['conflict'].sum():,} have conflicting labels "
            f"and {own['in_test'].sum():,} are in the test set. "
            f"Outliers: {len(evidence.outliers):,}."
        )
    return remarks + evidence.remarks
