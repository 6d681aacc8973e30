"""The built-in methods as their papers name them, and what to cite for methods and data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files

import pandas as pd


@dataclass(frozen=True)
class Paper:
    name: str
    family: str
    # In templates/references.bib.
    key: str = ""


# Each method's name in print, and its entry.
_BY_FAMILY: dict[str, dict[str, tuple[str, ...]]] = {
    "Baselines": {
        "ce": ("CE",),
        "label-smoothing": ("Label smoothing", "szegedy2016rethinking"),
        "mixup": ("mixup", "zhang2018mixup"),
    },
    "Robust losses": {
        "gce": ("GCE", "zhang2018generalized"),
        "mae": ("MAE", "ghosh2017robust"),
        "sce": ("SCE", "wang2019symmetric"),
        "nce-rce": ("NCE+RCE", "ma2020normalized"),
    },
    "Transition matrix": {
        "forward": ("Forward", "patrini2017making"),
        "forward-oracle": ("Forward, true T", "patrini2017making"),
    },
    "Sample selection": {
        "coteaching": ("Co-teaching", "han2018coteaching"),
        "coteaching-plus": ("Co-teaching+", "yu2019disagreement"),
        "jocor": ("JoCoR", "wei2020combating"),
        "confident-learning": ("Confident learning", "northcutt2021confident"),
    },
    "Regularisation and correction": {
        "elr": ("ELR", "liu2020early"),
        "elr-plus": ("ELR+", "liu2020early"),
        "sop": ("SOP", "liu2022robust"),
        "sop-plus": ("SOP+", "liu2022robust"),
        "pencil": ("PENCIL", "yi2019probabilistic"),
    },
    "Semi-supervised": {
        "dividemix": ("DivideMix", "li2020dividemix"),
        "disc": ("DISC", "li2023disc"),
    },
    "Adversarial": {"dat": ("DAT", "qu2021dat"), "dat-adaptive": ("DAT, adaptive", "qu2021dat")},
    "With a trusted set": {
        "ce-clean": ("CE, fine-tuned",),
        "dat-clean": ("DAT, trusted", "qu2021dat"),
    },
    "Crowds": {
        "soft-labels": ("Soft labels",),
        "crowd-layer": ("Crowd layer", "rodrigues2018deep"),
        "crowd-em": ("Crowd EM", "rodrigues2018deep"),
    },
}
PAPERS = {
    method: Paper(name, family, *key)
    for family, methods in _BY_FAMILY.items()
    for method, (name, *key) in methods.items()
}
FAMILIES = [*_BY_FAMILY, "Others"]
# By the start of a data set's or a noise's name.
_DATA = {
    "mnist": "lecun1998gradient",
    "fashion-mnist": "xiao2017fashion",
    "cifar10": "krizhevsky2009learning",
    "ag-news": "noisyagnews",
    "hausa": "hedderich2020transfer",
    "trec": "zhang2021wrench",
    "music": "rodrigues2013learning",
    "sentiment": "rodrigues2013learning",
    "digits": "alpaydin1998optical",
}
_NOISE = {"human": "wei2022learning", "inst": "xia2020part"}


def paper_of(method: str) -> Paper:
    return PAPERS.get(method, Paper(method, FAMILIES[-1]))


def references(tables: Iterable[pd.DataFrame]) -> str:
    """BibTeX for what these runs used. A user's data is not cited, whatever its name."""
    keys = set()
    for runs in tables:
        keys |= {paper_of(each).key for each in runs["method"].unique()}
        keys |= {_NOISE.get(each.partition(":")[0], "") for each in runs["noise"].unique()}
        for name in runs["dataset"][runs["built_in"]].unique():
            keys |= {key for start, key in _DATA.items() if name.startswith(start)}
    text = (files(__package__) / "templates/references.bib").read_text(encoding="utf-8")
    entries = (each.strip() for each in text.split("\n\n"))
    cited = [each for each in entries if re.split("[{,]", each)[1] in keys]
    return "\n\n".join(["% The methods and data of this report.", *cited]) + "\n"
