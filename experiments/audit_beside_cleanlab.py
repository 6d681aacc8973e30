"""`audit` beside cleanlab with 5-fold cross-validation, on the same features and network.

python experiments/audit_beside_cleanlab.py
"""

import time
from dataclasses import replace

import numpy as np
import torch.nn.functional as F
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.model_selection import StratifiedKFold

from dat_bench.auditing.label_issues import find_label_issues as find_issues
from dat_bench.commands.audit_evidence import cross_validate
from dat_bench.commands.single_run import plan_single_run
from dat_bench.data.labelling import Labelling
from dat_bench.data.splits import Split
from dat_bench.training.scoring import detection_scores, outputs
from dat_bench.training.task import fit
from dat_bench.training.train_run import set_up

CASES = [
    ("cifar10-jpeg", {"frozen": True}),
    ("cifar10-jpeg", {"frozen": True, "noise": "human:aggregate"}),
    ("fashion-mnist", {"frozen": True, "noise": "pair:0.3"}),
    ("digits", {}),
]


def fold(job, dataset, worker):
    """CE for the whole recipe: the held-out probabilities at its end, and at their best."""
    given = job.noise.corrupt(dataset, 0)
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(given, given)
    train, held = list(splits)[job.spec.seed]
    labelling = Labelling(given, Split(train, held, held[:0]), dataset.num_classes)
    started, scoring, epochs = time.perf_counter(), 0, []
    run = set_up(job.spec, dataset, labelling, worker.device).start()
    for _ in fit(run.method, run.task):
        paused = time.perf_counter()
        epochs.append(outputs(run.method.predictors(), run.scorer.val)[0])
        scoring += time.perf_counter() - paused
    seconds = time.perf_counter() - started - scoring
    best = min(epochs, key=lambda logits: F.cross_entropy(logits, run.scorer.val.labels))
    return held, seconds, [each.double().softmax(1).cpu().numpy() for each in (epochs[-1], best)]


def show(name, wrong, scores, flagged, seconds):
    precision = max(detection_scores(wrong, each).get("ap", np.nan) for each in scores)
    print(f"  {name:24} AP {precision:5.1f}  flags {flagged.mean():6.1%}  {seconds:5.1f} s")


for data, options in CASES:
    single = plan_single_run(
        data, "ce", 0, options | {"val_fraction": 0, "jobs": 1}, quiet=True, is_audit=True
    )
    predicted = cross_validate(single, quiet=True)
    labels, issues = predicted.labels, find_issues(predicted.probabilities, predicted.labels)
    wrong = labels != single.data.dataset.truth
    print(f"{data} {options}: {wrong.mean():.1%} wrong, estimated {issues.noise_rate:.1%}")
    show("audit", wrong, [issues.scores], issues.flagged, predicted.seconds)

    jobs = [replace(single.job, spec=replace(single.job.spec, seed=each)) for each in range(5)]
    folds = single.results(fold, jobs, quiet=True)
    for kind, name in enumerate(["cleanlab", "cleanlab, stopped early"]):
        probabilities = np.empty_like(predicted.probabilities)
        for held, _, found in folds:
            probabilities[held] = found[kind]
        # cleanlab gets the better of its two scores.
        methods = ("self_confidence", "normalized_margin")
        scores = [-get_label_quality_scores(labels, probabilities, method=each) for each in methods]
        flagged = find_label_issues(labels, probabilities, n_jobs=1)
        show(name, wrong, scores, flagged, sum(seconds for _, seconds, _ in folds))
