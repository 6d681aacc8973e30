"""The consensus of `audit` beside the majority, Dawid-Skene and CROWDLAB, on the same features.

python experiments/consensus_beside_peers.py [DATA ANNOTATIONS]
"""

import sys

import numpy as np
import torch
from cleanlab.multiannotator import get_label_quality_multiannotator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import dat_bench
from dat_bench.commands.single_run import plan_single_run
from dat_bench.data.crowds.consensus import consensus
from dat_bench.data.crowds.dawid_skene import dawid_skene


def crowdlab(votes, features):
    majority = votes.majority(np.random.default_rng(0))
    penalties = np.logspace(4, 0, 5)
    tuned = LogisticRegressionCV(alphas=penalties, scoring="neg_log_loss", max_iter=300)
    model = LogisticRegression(alpha=tuned.fit(features, majority).alpha_, max_iter=300)
    probabilities = cross_val_predict(model, features, majority, method="predict_proba")
    wide = np.full((votes.num_samples, votes.annotators.max() + 1), np.nan)
    wide[votes.samples, votes.annotators] = votes.labels
    found = get_label_quality_multiannotator(
        wide,
        probabilities,
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )
    return found["label_quality"]["consensus_label"].to_numpy()


for data, annotations in (
    [sys.argv[1:]] if sys.argv[1:] else [("music", None), ("sentiment-crowd", None)]
):
    single = plan_single_run(data, "ce", 0, {"annotations": annotations}, True, is_audit=True)
    dataset = single.data.with_features(torch.device("cpu"), "fp32", lambda _: None)
    votes, true = dataset.votes, dataset.true_labels
    audit = dat_bench.audit(data, annotations=annotations, quiet=True)
    shares = votes.shares()
    tied = shares == shares.max(1, keepdims=True)
    right = {
        "majority": tied[np.arange(len(true)), true] / tied.sum(1),
        "Dawid-Skene": dawid_skene(votes).argmax(1) == true,
        "CROWDLAB": crowdlab(votes, scale(np.array(dataset.train_inputs))) == true,
        "ours by votes alone": consensus(votes).probabilities.argmax(1) == true,
        "ours": audit.consensus["label"] == np.array(single.classes)[true],
    }
    print(data, ", ".join(f"{name} {100 * each.mean():.2f}" for name, each in right.items()))
    real = np.bincount(votes.annotators, votes.labels == true[votes.samples]) / np.bincount(
        votes.annotators
    )
    rows = audit.annotators.set_index("annotator").loc[single.source.annotated.annotators]
    covered = (rows["accuracy_low"] <= real) & (real <= rows["accuracy_high"])
    print(
        f"  Mean confidence {audit.consensus['confidence'].mean():.1%}. The intervals hold "
        f"{covered[rows['count'] >= 20].mean():.0%} of the accuracies of annotators with 20 votes."
    )
