"""Plain functions on arrays that find wrong labels, duplicates and outliers."""

from .class_issues import class_noise, confused_pairs
from .label_issues import LabelIssues, find_label_issues
from .noise_rate import NoiseRate, checked_noise_rate
from .probabilities import classifier_probabilities, out_of_sample_probabilities
from .sample_issues import find_duplicates, find_outliers

__all__ = [
    "LabelIssues",
    "NoiseRate",
    "checked_noise_rate",
    "class_noise",
    "classifier_probabilities",
    "confused_pairs",
    "find_duplicates",
    "find_label_issues",
    "find_outliers",
    "out_of_sample_probabilities",
]
