"""Stored results as data frames."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd

from .folder import read_folders
from .record import Record
from .rows import RUN_COLUMNS, THEOREM_TERMS, curve_names, curve_rows, run_row

_SCORES = (
    *("acc_last", "acc_val", "acc_oracle", "balanced_acc_last", "noisy_val", "memorised"),
    *("detection_auroc", "detection_ap", "seconds", "actual_rate", *THEOREM_TERMS),
)


def runs_frame(records: Iterable[Record]) -> pd.DataFrame:
    frame = pd.DataFrame(map(run_row, records))
    return frame if frame.empty else frame.astype(dict.fromkeys(_SCORES, float))


def _records(folders: tuple[str | Path, ...], trials: bool = False) -> Iterable[Record]:
    return (each for each in read_folders(folders or ["results"]) if each.is_trial == trials)


def load_runs(*folders: str | Path, trials: bool = False) -> pd.DataFrame:
    """One row a run, with the columns of runs.csv. With `trials`, those of tuning instead."""
    return runs_frame(_records(folders, trials))


def load_curves(*folders: str | Path) -> pd.DataFrame:
    """One row an epoch, with the columns of curves.csv."""
    records = list(_records(folders))
    names = curve_names(name for each in records for name in each.curves)
    rows = chain.from_iterable(curve_rows(each, names) for each in records)
    return pd.DataFrame(rows, columns=[*RUN_COLUMNS, *names]).astype(dict.fromkeys(names, float))
