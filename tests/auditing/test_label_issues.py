"""The noise rate, its matrix and the flags, from probabilities."""

import numpy as np
import pytest

from dat_bench.auditing.label_issues import find_label_issues


def test_label_issues_by_hand():
    first = np.array([0.99, 0.98, 0.97, 0.96, 0.95, 0.94, 0.93, 0.6, 0.58, 0.55, 0.1, 0.2])
    labels = np.array([0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 1])
    issues = find_label_issues(np.stack([first, 1 - first], 1), labels)
    # Of the ten predicted as class 0, the surest six have one other label.
    assert issues.transition == pytest.approx(np.array([[5 / 6, 1 / 6], [0, 1]]))
    assert issues.noise_rate == pytest.approx(10 / 12 / 6)
    # Evening adds 5/12 to each entry: 7/12 for a flip to class 1, and 17/12 for keeping it.
    assert issues.scores[1] == pytest.approx(0.98 * 7 / (0.98 * 7 + 0.02 * 17))
    assert np.flatnonzero(issues.flagged).tolist() == [1, 7]
