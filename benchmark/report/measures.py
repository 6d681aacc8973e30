"""The quantities that a report tabulates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    name: str
    column: str
    # `{scored}` says what the test labels are.
    heading: str
    # Methods are tested against each other on it.
    compared: bool = False


LAST = Measure("last", "acc_last", '{scored} (%), rule "last": mean of the last 5% of epochs', True)
VALIDATION = Measure(
    "validation",
    "acc_val",
    '{scored} (%), rule "validation": at the epoch best on noisy validation labels',
    True,
)
ORACLE = Measure(
    "oracle",
    "acc_oracle",
    '{scored} (%), rule "oracle": the best test epoch. It peeks at the test set',
    True,
)
BALANCED = Measure(
    "balanced",
    "balanced_acc_last",
    "{scored} (%), balanced: the mean over classes, at the last epochs",
)
NOISY_VAL = Measure(
    "noisy-val",
    "noisy_val",
    "Agreement with noisy validation labels (%), mean of the last quarter of epochs",
)
AUROC = Measure("auroc", "detection_auroc", "Finding wrong labels: AUROC (%)")
PRECISION = Measure("ap", "detection_ap", "Finding wrong labels: average precision (%)")
SECONDS = Measure("seconds", "seconds", "Training time (seconds a run, scoring included)")
