"""Out-of-sample class probabilities from fixed features, with no network to train."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..data.dataset import Integers
from ..data.ridge import Floats, LeaveOneOut, kernel_features, log_softmax, temperature
from ..data.splits import split_by_group, stratified_order
from ..utils.errors import UsageError, one_line
from .features import centred, checked_labels
from .label_issues import towards_equal_classes
from .neighbours import NeighbourIndex, Neighbours

NEIGHBOURS = 50
# The weights of the linear regression, the kernel regression and the neighbours' vote.
_WEIGHTS = (0.35, 0.35, 0.3)
# A neighbour's weight grows by e for each tenth of cosine. A little goes to every class.
_SHARPNESS, _SMOOTHING = 10, 0.03
# In the second pass, how far a sample's own label counts beside the first pass, in log odds.
_TRUST = 1.5
# Wider features have no linear regression, whose cost grows with the cube of their width.
_WIDEST = 2500
_LANDMARKS = 400
FOLDS = 5


def out_of_sample_probabilities(
    features: Any,
    labels: Any,
    num_classes: int | None = None,
    groups: Integers | None = None,
    neighbours: Neighbours | None = None,
    seed: int = 0,
) -> Floats:
    """Each sample's probability of each label, from the samples outside its group."""
    features = features if neighbours else centred(features)
    labels = checked_labels(labels, len(features), num_classes)
    given = np.zeros((len(labels), num_classes or labels.max() + 1), np.float32)
    given[np.arange(len(labels)), labels] = 1
    kernel = LeaveOneOut(
        kernel_features(features, np.arange(len(labels)), False, _LANDMARKS, seed), groups
    )
    linear = LeaveOneOut(features, groups) if features.shape[1] <= _WIDEST else kernel
    vote = _vote(neighbours or NeighbourIndex(features).among_themselves(NEIGHBOURS), groups)

    def predicted(targets: Floats, choose: bool) -> Floats:
        shares = (1 - _SMOOTHING) * (vote @ targets) + _SMOOTHING * targets.mean(0) + 1e-9
        found = _WEIGHTS[2] * np.log(shares, out=shares)
        for weight, regression in zip(_WEIGHTS, (linear, kernel), strict=False):
            found += weight * regression.log_probabilities(targets, choose)
        return found

    # The second pass learns from labels that the first has softened where it doubts them.
    first = towards_equal_classes(predicted(given, True), given.mean(0))
    second = predicted(np.exp(log_softmax(first + _TRUST * given), order="C"), False)
    return np.exp(log_softmax(temperature(second, given)[1] * second), order="C")


def _vote(neighbours: Neighbours, groups: Integers | None) -> Any:
    indices, similarities = neighbours.indices, neighbours.similarities
    usable = indices >= 0
    if groups is not None:
        usable &= groups[indices] != groups[:, None]
    weights = np.exp(_SHARPNESS * (similarities - 1)) * usable
    weights /= np.maximum(weights.sum(1, keepdims=True), 1e-30)
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return csr_array((weights.ravel(), indices.clip(0).ravel(), starts), (len(indices),) * 2)


def classifier_probabilities(
    classifier: Any,
    features: NDArray[Any],
    labels: Integers,
    num_classes: int | None = None,
    groups: Integers | None = None,
    seed: int = 0,
) -> Floats:
    """From five-fold cross-validation of a scikit-learn classifier, which is left unfitted."""
    from sklearn.base import clone  # Slow to import.

    if not hasattr(classifier, "predict_proba"):
        raise UsageError(f"The classifier must have predict_proba, and {classifier!r} has none.")
    labels = checked_labels(labels, len(features), num_classes)
    found = np.zeros((len(labels), num_classes or labels.max() + 1), np.float32)
    flat = np.asarray(features).reshape(len(features), -1)
    order = stratified_order(labels, np.random.default_rng(seed))
    for held in split_by_group(order, FOLDS, groups):
        rest = np.setdiff1d(order, held)
        try:
            fitted = clone(classifier).fit(flat[rest], labels[rest])
        except (TypeError, ValueError) as error:
            raise UsageError(f"The classifier cannot be fitted: {one_line(error)}") from error
        found[held[:, None], fitted.classes_] = fitted.predict_proba(flat[held])
    return found
