"""The noise types that can be asked for by name, and the syntax of `--noise`."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..utils.errors import UsageError, match_name
from ..utils.naming import TRUE_LABELS
from . import cifar_n, noise
from .class_maps import cycles
from .crowds.aggregation import AGGREGATIONS, vote_noise
from .dataset import Dataset
from .matrix_file import matrix_noise
from .noise import Matrix, Noise


@dataclass(frozen=True)
class NoiseRequest:
    """A noise setting as it was typed, before any data is read."""

    kind: str
    rate: float = 0.0
    argument: str = ""

    def on(self, dataset: Dataset, data_dir: Path) -> Noise:
        return NOISE_TYPES[self.kind].build(self, dataset, data_dir)


@dataclass(frozen=True)
class NoiseType:
    build: Callable[[NoiseRequest, Dataset, Path], Noise]
    summary: str
    takes: Literal["rate", "nothing", "label set", "file"] = "rate"
    label_sets: tuple[str, ...] = ()


def _by_class(targets: Callable[[Dataset, int], Matrix], summary: str) -> NoiseType:
    def build(asked: NoiseRequest, dataset: Dataset, _: Path) -> Noise:
        return noise.class_conditional(
            asked.kind, asked.rate, targets(dataset, dataset.num_classes)
        )

    return NoiseType(build, summary)


def _unchanged(_: NoiseRequest, dataset: Dataset, __: Path) -> Noise:
    """The user's own labels may well be wrong, so no table may call them clean."""
    name = "given" if dataset.class_names and not dataset.labels_are_true else "clean"
    return noise.class_conditional(name, 0.0, np.eye(dataset.num_classes))


def _true_labels(asked: NoiseRequest, dataset: Dataset, _: Path) -> Noise:
    if not dataset.knows_truth:
        raise UsageError(f"{dataset.name} has no true labels: name their --true-label-column.")
    return Noise(asked.kind, 0.0, lambda data, *_: data.truth.copy(), np.eye(dataset.num_classes))


def _similar_classes(dataset: Dataset, classes: int) -> Matrix:
    if not dataset.class_map:
        raise UsageError(f"Noise 'asym' needs a class map, and {dataset.name} has none.")
    return noise.along(dataset.class_map, classes)


def _blocks(_: Dataset, classes: int) -> Matrix:
    return noise.along(cycles(range(classes)[at : at + 5] for at in range(0, classes, 5)), classes)


def _random_targets(_: Dataset, classes: int) -> Matrix:
    """The same map for every seed. This generator and its seed give the map of GLC's paper."""
    rng = np.random.RandomState(1)
    others = (np.delete(np.arange(classes), each) for each in range(classes))
    return noise.along(dict(enumerate(map(rng.choice, others))), classes)


def drawn_by(draw: noise.Draw, summary: str) -> NoiseType:
    return NoiseType(lambda asked, *_: Noise(asked.kind, asked.rate, draw), summary)


NOISE_TYPES = {
    "clean": NoiseType(_unchanged, "no label changes", "nothing"),
    "given": NoiseType(_unchanged, "the same, and its name for your own labels", "nothing"),
    TRUE_LABELS: NoiseType(
        _true_labels, "the true labels in place of the given ones, as a ceiling", "nothing"
    ),
    "sym": _by_class(lambda _, c: noise.to_others(c), "to any other class, so always wrong"),
    "uniform": _by_class(
        lambda _, c: np.full((c, c), 1 / c), "redrawn from all classes, the true one included"
    ),
    "pair": _by_class(lambda _, c: noise.along(cycles([range(c)]), c), "to the next class"),
    "random-flip": _by_class(_random_targets, "to one other class, drawn once for each class"),
    "asym": _by_class(
        _similar_classes, "along the data set's map of similar classes; CIFAR-100 by superclass"
    ),
    "asym-blocks": _by_class(
        _blocks, "to the next of five consecutive labels, as most CIFAR-100 code does"
    ),
    "inst": drawn_by(noise.instance_dependent, "to a class that depends on the input (Xia et al.)"),
    "open": NoiseType(
        lambda asked, data, _: noise.open_set(asked.rate, data.num_classes),
        "a fifth of the classes is withheld and mislabelled; the rest get sym noise",
    ),
    "matrix": NoiseType(
        lambda asked, data, _: matrix_noise(Path(asked.argument).expanduser(), data),
        "matrix:FILE, your own transition matrix as CSV",
        "file",
    ),
    "human": NoiseType(
        lambda asked, data, folder: cifar_n.crowd_noise(asked.argument, data, folder),
        f"human:{'|'.join(cifar_n.LABEL_SETS)}, the crowd labels of CIFAR-N",
        "label set",
        (*cifar_n.LABEL_SETS,),
    ),
    "votes": NoiseType(
        lambda asked, data, _: vote_noise(asked.argument, data),
        f"votes:{'|'.join(AGGREGATIONS)}, one label from each sample's annotations",
        "label set",
        AGGREGATIONS,
    ),
}


def parse_noise(texts: Iterable[str]) -> list[NoiseRequest]:
    """Read `clean`, `sym:0.2,0.5`, `sym:20%,pair:0.45` or `human:aggregate,worst`."""
    found = []
    for text in texts:
        kind = None
        words = text.strip(" ,").split(",")
        while words:
            word = words.pop(0).strip()
            name, colon, value = word.partition(":")
            if colon or kind is None or _names_a_type(word, kind):
                kind = match_name("noise type", name.strip(), NOISE_TYPES)
            else:
                value = word
            if NOISE_TYPES[kind].takes == "file":  # Its name may hold commas.
                value, words = ",".join([value, *words]), []
            found.append(_request(kind, value.strip()))
    return list(dict.fromkeys(found))


def _names_a_type(word: str, previous: str) -> bool:
    if NOISE_TYPES[previous].takes == "label set":
        return word.lower() in NOISE_TYPES
    return word[:1].isalpha()


def _request(kind: str, text: str) -> NoiseRequest:
    takes, label_sets = NOISE_TYPES[kind].takes, NOISE_TYPES[kind].label_sets
    if takes == "nothing":
        if text.strip("0."):
            raise UsageError(f"Noise {kind!r} takes no rate, but got {text!r}.")
        return NoiseRequest(kind)
    if not text:
        example = "|".join(label_sets) or {"rate": "0.2,0.4", "file": "my-matrix.csv"}[takes]
        raise UsageError(f"Noise {kind!r} needs a {takes}, as in {kind}:{example}.")
    if takes == "label set":
        return NoiseRequest(kind, argument=match_name("label set", text, label_sets))
    return (
        NoiseRequest(kind, argument=text)
        if takes == "file"
        else NoiseRequest(kind, _rate(kind, text))
    )


def _rate(kind: str, text: str) -> float:
    try:
        rate = round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)
    except ValueError:
        rate = math.nan
    if not 0 <= rate <= 1:
        raise UsageError(
            f"Bad rate {text!r} for noise {kind!r}: give a share from 0 to 1, as in {kind}:0.2."
        )
    return abs(rate)  # -0 is 0.
