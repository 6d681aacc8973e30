"""Default CE, stopped by validation, beside logistic regressions on TF-IDF and on embeddings.

python experiments/text_beside_regression.py [DATA...]
"""

import sys

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV

import dat_bench
from dat_bench.commands.single_run import plan_single_run
from dat_bench.config.presets import MINILM


def regression(train, test, dataset):
    """Its penalty has the least held-out log loss, and it then trains on every sample."""
    model = LogisticRegressionCV(alphas=np.logspace(1, -2, 7), scoring="neg_log_loss", max_iter=300)
    return 100 * np.mean(
        model.fit(train, dataset.train_labels).predict(test) == dataset.test_labels
    )


for name in sys.argv[1:] or ["ag-news-n", "hausa", "trec-weak", "sentiment-crowd"]:
    runs = dat_bench.run(datasets=name, methods="ce", seeds=5, out="results/text", quiet=True)
    data = plan_single_run(name, "ce", 0, {"backbone": MINILM}, quiet=True).data
    dataset = data.with_features(torch.device("cpu"), "fp32", lambda _: None)
    train, test = data.extractor.train, data.extractor.test
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    counted = words.fit_transform(
        train.texts if train.rows is None else train.texts.iloc[train.rows]
    )
    by_words = regression(counted, words.transform(test.texts), dataset)
    by_embeddings = regression(dataset.train_inputs, dataset.test_inputs, dataset)
    print(
        f"{name}: TF-IDF {by_words:.1f}, embeddings {by_embeddings:.1f}, CE on "
        f"{runs['backbone'][0]} {runs['acc_val'].mean():.1f} ± {runs['acc_val'].std():.1f}",
        flush=True,
    )
