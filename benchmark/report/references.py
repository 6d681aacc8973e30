"""What to cite for methods and data."""

import re
from collections.abc import Iterable
from importlib.resources import files
from typing import TYPE_CHECKING

from ..config.papers import paper_of

if TYPE_CHECKING:
    import pandas as pd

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


def entries() -> dict[str, str]:
    """BibTeX, by key."""
    text = (files(__package__) / "templates/references.bib").read_text(encoding="utf-8")
    return {re.split("[{,]", each)[1]: each.strip() for each in text.split("\n\n")}


def references(tables: Iterable[pd.DataFrame]) -> str:
    """BibTeX for what these runs used. A user's data is not cited, whatever its name."""
    keys = set()
    for runs in tables:
        keys |= {paper_of(each).key for each in runs["method"].unique()}
        keys |= {_NOISE.get(each.partition(":")[0], "") for each in runs["noise"].unique()}
        for name in runs["dataset"][runs["built_in"]].unique():
            keys |= {key for start, key in _DATA.items() if name.startswith(start)}
    cited = [entry for key, entry in entries().items() if key in keys]
    return "\n\n".join(["% The methods and data of this report.", *cited]) + "\n"
