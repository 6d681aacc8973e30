"""Probabilities, the labels to change, and the noise rate."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from dat_bench import UsageError, add_noise
from dat_bench.auditing.class_issues import class_noise, confused_pairs
from dat_bench.auditing.label_issues import find_label_issues
from dat_bench.auditing.noise_rate import checked_noise_rate
from dat_bench.auditing.probabilities import out_of_sample_probabilities
from dat_bench.data import ridge


def blobs(sizes, apart, width=4, seed=0):
    true = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(true), width)) + apart * np.eye(width)[
        true
    ], true


def issues_of(features, labels, **options):
    return find_label_issues(out_of_sample_probabilities(features, labels, **options), labels)


def test_label_issues_by_hand():
    first = np.array([0.99, 0.98, 0.97, 0.96, 0.95, 0.94, 0.93, 0.6, 0.58, 0.55, 0.1, 0.2])
    labels = np.array([0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 1])
    issues = find_label_issues(np.stack([first, 1 - first], 1), labels)
    # Of the ten predicted as class 0, the surest six have one other label.
    assert issues.transition == pytest.approx(np.array([[5 / 6, 1 / 6], [0, 1]]))
    assert issues.rate.estimate == 1 / 8
    # Label 0 is twice as common as label 1.
    assert issues.scores[1] == pytest.approx(0.98 / (0.98 + 0.02 * 2**0.4))
    assert np.flatnonzero(issues.flagged).tolist() == [1]
    assert np.flatnonzero(issues.review).tolist() == [1, 7, 9]


@pytest.mark.parametrize("size", [2, 12])
def test_a_group_is_left_out_as_a_refit_would_leave_it(size, monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([1.0]))
    monkeypatch.setattr(ridge, "temperature", lambda *_: (0, 1))
    features, true = blobs([30, 30], 2)
    features, targets = features.astype(np.float32), np.eye(2, dtype=np.float32)[true]
    groups = np.r_[np.arange(48) % (48 // size), 100:112]
    expected = np.empty_like(targets)
    for held in (groups == each for each in set(groups)):
        refit = Ridge(features.var(0).sum()).fit(features[~held], targets[~held])
        expected[held] = refit.predict(features[held])
    found = ridge.LeaveOneOut(features, groups).log_probabilities(targets)
    assert found == pytest.approx(ridge.log_softmax(expected), abs=1e-3)


def test_wrong_labels_are_ranked_corrected_and_counted():
    features, true = blobs([300, 300, 300], 3.5)
    labels = np.where((true == 0) & (np.arange(900) % 4 == 0), 2, true)
    issues = issues_of(features, labels)
    assert average_precision_score(labels != true, issues.scores) > 0.95
    assert np.mean(np.where(issues.flagged, issues.suggestions, labels) != true) < 0.03
    assert issues.rate.low < 75 / 900 < issues.rate.high
    assert (issues.rate.is_lower_bound, issues.rate.is_model_weak) == (False, False)
    noisiest = class_noise(issues, labels, [*"abc"]).iloc[0]
    assert (noisiest["class"], noisiest["noise_rate"]) == ("c", pytest.approx(0.2, abs=0.04))
    assert confused_pairs(issues).iloc[0].tolist() == pytest.approx([0, 2, 75, 0.25], rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_a_clean_rare_class_is_left_alone(seed):
    labels = (np.arange(1000) < 50).astype(int)
    features = np.random.default_rng(seed).normal(size=(1000, 4)) + labels[:, None]
    assert issues_of(features, labels).flagged[:50].sum() <= 2


def test_a_clean_rare_class_is_left_alone_among_noisy_ones():
    features, true = blobs([800, 800, 50], 2.5)
    labels = np.where((true < 2) & (np.arange(1650) % 5 == 0), 1 - true, true)
    flagged = issues_of(features, labels).flagged
    assert flagged[true == 2].sum() <= 2
    assert flagged[labels != true].mean() > 0.6


def test_the_rate_says_when_it_cannot_be_trusted():
    features, true = blobs([400, 400], 0.4)
    weak = issues_of(features, true).rate
    assert (weak.is_model_weak, weak.low) == (True, 0)
    assert "too weak" in weak.describe()
    by_rule = issues_of(features, (features[:, 3] > 0).astype(int)).rate
    assert "only a lower bound" in by_rule.describe()
    features, true = blobs([300] * 4, 6)
    heavy = issues_of(features, add_noise(true, "sym:0.5")).rate
    assert not heavy.is_model_weak
    assert 0.35 < heavy.low < 0.5 < heavy.high


@pytest.mark.parametrize("wrong", [0, 7, 50])
def test_a_checked_rate_has_the_exact_interval(wrong):
    rate = checked_noise_rate(np.arange(50) < wrong)
    assert (rate.estimate, rate.low, rate.high) == pytest.approx(
        (wrong / 50, *binomtest(wrong, 50).proportion_ci())
    )


def test_bad_arrays_are_refused():
    features, true = blobs([10, 10], 1)
    with pytest.raises(UsageError, match="20 class numbers"):
        out_of_sample_probabilities(features, true[1:])
    with pytest.raises(UsageError, match="NaN"):
        out_of_sample_probabilities(features * np.nan, true)
    with pytest.raises(UsageError, match="only 2 classes"):
        find_label_issues(np.eye(2)[true], true + 1)
