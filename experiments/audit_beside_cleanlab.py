"""`audit` beside cleanlab with a tuned logistic regression, on real noise and the same features.

python experiments/audit_beside_cleanlab.py [DATA...]
"""

import sys
import time

import numpy as np
import pandas as pd
import torch
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import dat_bench
from dat_bench.auditing.label_issues import find_label_issues
from dat_bench.auditing.probabilities import out_of_sample_probabilities
from dat_bench.commands.single_run import plan_single_run
from dat_bench.config.presets import MINILM
from dat_bench.data.builtin import load_dataset

IMAGES, SEEDS, PENALTIES = 8000, range(3), np.logspace(4, 0, 5)


def prepared(data, **options):
    """Standardised features, given labels and true labels."""
    single = plan_single_run(data, "ce", 0, options, quiet=True, is_audit=True)
    dataset = single.data.with_features(torch.device("cpu"), "fp32", lambda _: None)
    features = scale(np.asarray(dataset.train_inputs, float)).astype(np.float32)
    return features, dataset.train_labels, dataset.truth


def cases():
    if sys.argv[1:]:
        yield from ((each, prepared(each)) for each in sys.argv[1:])
        return
    images = load_dataset("cifar10").train_inputs[:IMAGES]
    for name in ("worst", "aggregate"):
        labels = dat_bench.noisy_labels("cifar10", f"human:{name}")[:IMAGES]
        data = images, labels["label"], labels["true_label"]
        yield f"CIFAR-10N {name}", prepared(data, frozen=True, image_size=112)
    for name in ("ag-news-n", "sentiment-crowd", "music", "trec-weak", "hausa"):
        yield name, prepared(name, backbone=None if name == "music" else MINILM)


def peer_scores(features, labels, seed):
    """Both of cleanlab's scores, for the penalty with the least held-out log loss."""
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    models = (LogisticRegression(alpha=each, max_iter=300) for each in PENALTIES)
    tried = (
        cross_val_predict(e, features, labels, cv=folds, method="predict_proba") for e in models
    )
    best = min(tried, key=lambda each: log_loss(labels, each))
    return [
        -get_label_quality_scores(labels, best, method=e)
        for e in ("self_confidence", "normalized_margin")
    ]


rows = []
for name, (features, labels, true) in [*cases()]:
    # On two cores, the regression is several times slower than on one.
    threadpool_limits(1), torch.set_num_threads(1)
    wrong = labels != true
    for seed in SEEDS:
        started = time.perf_counter()
        scores = peer_scores(features, labels, seed)
        between = time.perf_counter()
        issues = find_label_issues(out_of_sample_probabilities(features, labels, seed=seed), labels)
        ended = time.perf_counter()
        corrected = np.where(issues.flagged, issues.suggestions, labels)
        rows.append(
            {
                "data": name,
                "wrong": 100 * wrong.mean(),
                "AP": 100 * average_precision_score(wrong, issues.scores),
                "peer's AP": 100 * max(average_precision_score(wrong, each) for each in scores),
                "seconds": ended - between,
                "peer's seconds": between - started,
                "low": 100 * issues.rate.low,
                "high": 100 * issues.rate.high,
                "lower bound": issues.rate.is_lower_bound,
                "too weak": issues.rate.is_model_weak,
                "wrong after": 100 * np.mean(corrected != true),
            }
        )
table = pd.DataFrame(rows).groupby("data", sort=False).mean()
table.loc["mean"] = table.mean()
print(table.round(2).to_string())
