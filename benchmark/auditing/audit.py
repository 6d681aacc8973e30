"""Rank the samples of a data set by how likely their labels are wrong."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dat_bench.auditing.gallery import gallery
from dat_bench.auditing.opinions import Opinions, cross_validate
from dat_bench.auditing.verdicts import Verdicts, judge
from dat_bench.inputs.collection import some
from dat_bench.inputs.fingerprints import fingerprints
from dat_bench.runner.single import Single, plan_single
from dat_bench.store.outputs import Output, checksum
from dat_bench.training.scoring import ranking_skill

# Below this agreement with the labels, the networks' own errors are a large part of the doubt.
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
    single = plan_single(data, "ce", seed, {"val_fraction": 0} | options, quiet, is_audit=True)
    outputs = [] if out is None else _outputs(Path(out).expanduser())
    files = [each.check(single.plan.input_files).path for each in outputs]
    opinions = cross_validate(single, quiet)
    verdicts = judge(opinions.probabilities, opinions.labels)
    samples, classes = single.origin.train, np.array(single.classes, object)
    columns = {
        "id": samples.ids,
        "label": classes[opinions.labels],
        "suggested_label": classes[verdicts.suggestions],
        "score": verdicts.scores.round(8),
        "flagged": verdicts.flagged,
        "fingerprint": fingerprints(samples),
    }
    suspects = pd.DataFrame(columns).iloc[np.argsort(-verdicts.scores, kind="stable")]
    transition = pd.DataFrame(verdicts.transition.round(6), single.classes, single.classes)
    truth = _against_truth(single, opinions, verdicts)
    remarks = _remarks(single, opinions, verdicts, truth)
    if files:
        summary_file, suspects_file, transition_file, gallery_file = outputs
        suspects_file.write_table(suspects.columns, suspects.itertuples(index=False, name=None))
        transition_file.write_table(["true class", *classes], transition.itertuples(name=None))
        summary = {
            "noise_rate": round(verdicts.noise_rate, 6),
            "samples": len(suspects),
            "flagged": int(verdicts.flagged.sum()),
            "training_seconds": round(opinions.seconds, 2),
            **truth,
            "suspects_sha256": checksum(suspects_file.path),
        }
        summary_file.write(json.dumps(summary, indent=2) + "\n")
        framing = single.material.preprocessing.framing
        facts = {"rate": verdicts.noise_rate, "remarks": remarks}
        gallery_file.write(gallery(samples, suspects, transition, framing, **facts) + "\n")
    return Audit(suspects.reset_index(drop=True), verdicts.noise_rate, transition, remarks, files)


def _outputs(folder: Path) -> list[Output]:
    """An earlier audit may be replaced, unless someone has since worked on its list."""
    summary, suspects = folder / "summary.json", folder / "suspects.csv"
    # The summary vouches for a list that has been copied here.
    untouched = suspects.is_file() and summary.is_file()
    untouched = untouched and checksum(suspects).encode() in summary.read_bytes()
    return [
        Output(summary, rb'\{\s+"noise_rate".*"suspects_sha256"'),
        Output(suspects, b"id," if untouched else None),
        Output(folder / "transition.csv", b"true class," if untouched else None),
        Output(folder / "gallery.html", b"<!doctype html>" if untouched else None),
    ]


def _against_truth(single: Single, opinions: Opinions, verdicts: Verdicts) -> dict[str, float]:
    dataset = single.material.dataset
    if not dataset.knows_truth:
        return {}
    wrong = opinions.labels != dataset.truth
    return {"true_noise_rate": round(float(wrong.mean()), 6)} | ranking_skill(
        wrong, verdicts.scores
    )


def _remarks(
    single: Single, opinions: Opinions, verdicts: Verdicts, truth: dict[str, float]
) -> list[str]:
    remarks = []
    if truth:
        remarks.append(f"By the true labels, {truth['true_noise_rate']:.1%} are wrong.")
    if "ap" in truth:
        remarks[-1] += f" Average precision is {truth['ap']:.1f}%, and AUROC {truth['auroc']:.1f}%."
    if (agreement := np.mean(verdicts.suggestions == opinions.labels)) < _WEAK_AGREEMENT:
        scratch = single.origin.train.kind == "images" and not single.job.spec.recipe.is_pretrained
        remarks.append(
            f"The networks agree with only {agreement:.0%} of the labels. If the classes are hard "
            "to tell apart, their own errors inflate the estimate."
            + " On photographs, --frozen does far better."
            * scratch
        )
    if unlearned := sorted({*opinions.labels.tolist()} - {*verdicts.suggestions.tolist()}):
        names = some([single.classes[each] for each in unlearned])
        remarks.append(
            f"No sample is predicted as {names}, so doubt about those labels means little."
        )
    return remarks
