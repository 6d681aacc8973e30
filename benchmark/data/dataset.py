"""A data set in memory."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..utils.errors import UsageError
from ..utils.hashing import array_digest
from .crowds.votes import Votes

Integers = NDArray[np.int64]
MOST_CLASSES = 10_000


@dataclass(frozen=True)
class _Mapped:
    file: str

    def __reduce__(self) -> tuple[Any, ...]:
        return np.load, (self.file, "r")


def input_shape_of(stored: NDArray[Any]) -> tuple[int, ...]:
    """One sample as a network sees it: (C, H, W) or (D,)."""
    *sides, channels = stored.shape[1:]
    return (channels, *sides)


def mapped_by_name(state: dict[str, Any]) -> dict[str, Any]:
    """For pickling: a cached array travels to a worker as its file's name."""
    return {
        name: _Mapped(str(value.filename)) if isinstance(value, np.memmap) else value
        for name, value in state.items()
    }


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs are images (N, H, W, C) or vectors (N, D): uint8 for 0-255, else ready to use."""

    train_inputs: NDArray[Any]
    train_labels: Integers
    test_inputs: NDArray[Any]
    test_labels: Integers
    # If not, the noise rate is unknown, and no method can be told it.
    labels_are_true: bool = False
    # The class that each confusable class is mistaken for under `asym` noise.
    class_map: dict[int, int] = field(default_factory=dict)
    name: str = ""
    # Where `train_labels` may be wrong and the right ones are known. No method sees them.
    true_labels: Integers | None = None
    class_names: tuple[str, ...] = ()
    # The test labels are held-out training labels, and as noisy.
    noisy_test: bool = False
    # Stands for inputs that were made from files, so that no decoder or device changes it.
    inputs_digest: str = ""
    # Training samples that share a number are copies, or of one patient, say. No split parts them.
    groups: Integers | None = None
    # The inputs are the token numbers of texts, so distances between them mean nothing.
    tokenised: bool = False
    # Where several annotators labelled the training samples.
    votes: Votes | None = None

    @property
    def knows_truth(self) -> bool:
        return self.labels_are_true or self.true_labels is not None

    @property
    def truth(self) -> Integers:
        """The best training labels that there are."""
        return self.train_labels if self.true_labels is None else self.true_labels

    @cached_property
    def num_classes(self) -> int:
        labels = np.concatenate([self.train_labels, self.truth, self.test_labels])
        return len(self.class_names) or int(labels.max()) + 1

    @property
    def input_shape(self) -> tuple[int, ...]:
        return input_shape_of(self.train_inputs)

    @cached_property
    def fingerprint(self) -> str:
        made = np.frombuffer(self.inputs_digest.encode(), np.uint8)
        return array_digest(
            made if self.inputs_digest else self.train_inputs,
            self.train_labels,
            made if self.inputs_digest else self.test_inputs,
            self.test_labels,
            np.array(self.labels_are_true),
            np.array(sorted(self.class_map.items()), dtype=np.int64),
            *([] if self.true_labels is None else [self.true_labels]),
            *([] if self.groups is None else [-1 - self.groups]),
            *([votes.samples, votes.annotators, votes.labels] if (votes := self.votes) else []),
        )

    def __getstate__(self) -> dict[str, Any]:
        return mapped_by_name(vars(self))

    def checked(self, name: str) -> Dataset:
        """A copy with the array types and layout that training assumes. Raises UsageError."""
        train_inputs, train_labels = _checked(name, self.train_inputs, self.train_labels)
        test_inputs, test_labels = _checked(name, self.test_inputs, self.test_labels)
        if (train_inputs.shape[1:], train_inputs.dtype) != (
            test_inputs.shape[1:],
            test_inputs.dtype,
        ):
            raise UsageError(f"Data set {name}: training and test inputs differ in shape or type.")
        if (
            np.may_share_memory(train_inputs, test_inputs)
            or train_inputs.base is test_inputs.base is not None
        ):
            train_inputs = train_inputs.copy()  # Or a method's array would lead to the test set.
        dataset = replace(
            self,
            name=name,
            train_inputs=train_inputs,
            train_labels=train_labels,
            test_inputs=test_inputs,
            test_labels=test_labels,
        )
        if not 2 <= dataset.num_classes <= MOST_CLASSES:
            raise UsageError(f"Data set {name}: labels must number 2 to {MOST_CLASSES:,} classes.")
        return dataset


def _checked(name: str, inputs: Any, labels: Any) -> tuple[NDArray[Any], Integers]:
    inputs, labels = np.asarray(inputs), np.asarray(labels)
    inputs = inputs[..., None] if inputs.ndim == 3 else inputs
    fault = None
    if inputs.ndim not in (2, 4) or not inputs.size or inputs.dtype.kind not in "buif":
        fault = "inputs must be numbers shaped (N, D), (N, H, W) or (N, H, W, C)"
    elif inputs.ndim == 4 and inputs.shape[1] <= 4 < inputs.shape[3]:
        fault = f"images must have their channels last, but are shaped {inputs.shape}"
    elif labels.shape != inputs.shape[:1]:
        fault = f"{len(inputs)} inputs have labels shaped {labels.shape}"
    elif labels.dtype.kind not in "ui" or labels.min() < 0:
        fault = "labels must be integers from 0"
    elif inputs.dtype.kind == "f" and not np.isfinite(inputs).all():
        fault = "inputs contain NaN or infinity"
    if fault:
        raise UsageError(f"Data set {name}: {fault}.")
    dtype = np.uint8 if inputs.dtype == np.uint8 else np.float32
    return np.ascontiguousarray(inputs, dtype), labels.astype(np.int64)
