"""The part of an audit that reads several annotators' votes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..auditing.crowd_tables import annotator_table, consensus_table
from ..config.data_options import Columns
from ..data.builtin import data_folder
from ..data.crowds.annotation_files import read_annotations
from ..data.crowds.consensus import Consensus
from ..data.dataset import Integers
from ..data.sources.annotated import Annotated, is_same, read_annotated
from ..data.sources.opening import located
from ..data.sources.summary import Summary, heading


@dataclass(frozen=True)
class CrowdAudit:
    consensus: pd.DataFrame
    annotators: pd.DataFrame
    remarks: list[str]

    @classmethod
    def of(cls, crowd: Annotated, found: Consensus, truth: Integers | None) -> CrowdAudit:
        classes, votes = crowd.classes.names, crowd.votes
        table = consensus_table(votes, found, classes, len(crowd.annotators))
        table.insert(0, "id", crowd.ids)
        labels = found.probabilities.argmax(1)
        outvoted = votes.shares()[np.arange(len(labels)), labels] < votes.shares().max(1)
        remarks = [f"The consensus overrules the majority on {outvoted.mean():.1%} of the samples."]
        if found.equal_classes:
            remarks.append("It leans towards classes of equal size, which the votes allow.")
        if found.by_rules:
            remarks = ["Most votes come from rules that give one label each, and are only counted."]
        if truth is not None:
            remarks.append(f"By the true labels, it is right on {np.mean(labels == truth):.1%}.")
        return cls(table, annotator_table(votes, found, classes, crowd.annotators), remarks)


def votes_alone(data: Any, options: dict[str, Any], quiet: bool) -> Annotated | None:
    """The votes, if there is no data, or if the data is the annotations and holds nothing more."""
    folder, encoding = data_folder(options.get("data_dir")), options.get("encoding") or "utf-8"
    given = located(options["annotations"], folder)
    if data is not None and (
        not is_same(located(data, folder), given) or read_annotations(given, encoding, True).others
    ):
        return None
    crowd = read_annotated(None, given, Columns(encoding=encoding))
    title = heading(crowd.samples.name, len(crowd.samples), crowd.classes.names)
    Summary(title, [crowd.fact], crowd.samples.left_out).show(quiet)
    return crowd
