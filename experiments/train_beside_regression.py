"""`train` with its defaults, beside CE stopped by validation and a tuned logistic regression.

python experiments/train_beside_regression.py [DATA...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegressionCV

import dat_bench
from dat_bench.commands.single_run import plan_single_run

SEEDS = range(3)

for name in sys.argv[1:] or ["music", "hausa", "trec-weak", "sentiment-crowd", "ag-news-n"]:
    with tempfile.TemporaryDirectory() as folder:
        chosen, plain = (
            [
                dat_bench.train(name, Path(folder) / "m", method=method, seed=e, quiet=True)
                for e in SEEDS
            ]
            for method in ("auto", "ce")
        )
    data = plan_single_run(name, "ce", 0, {}, quiet=True).data
    data = data.with_features(torch.device("cpu"), "fp32", lambda _: None)
    model = LogisticRegressionCV(alphas=np.logspace(3, -2, 8), scoring="neg_log_loss", max_iter=300)
    guesses = model.fit(data.train_inputs, data.train_labels).predict(data.test_inputs)
    print(
        f"{name}: train {np.mean([each.test_acc for each in chosen]):.1f} "
        f"{[(each.method, round(each.test_acc, 1)) for each in chosen]}, "
        f"CE {np.mean([each.test_acc for each in plain]):.1f}, "
        f"regression {100 * np.mean(guesses == data.test_labels):.1f}",
        flush=True,
    )
