"""Stored results as data frames."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd

from dat_bench.store.folder import read_folders
from dat_bench.store.record import Record
from dat_bench.store.rows import CURVE_COLUMNS, CURVES, THEOREM_TERMS, curve_rows, run_row

_SCORES = ("acc_last", "acc_val", "acc_oracle", "noisy_val", "memorised", "seconds", "actual_rate")


def runs_frame(records: Iterable[Record]) -> pd.DataFrame:
    frame = pd.DataFrame(map(run_row, records))
    return frame.astype(dict.fromkeys(_SCORES + THEOREM_TERMS, float))


def load_runs(*folders: str | Path) -> pd.DataFrame:
    """One row a run, with the columns of runs.csv."""
    return runs_frame(read_folders(folders or ["results"]))


def load_curves(*folders: str | Path) -> pd.DataFrame:
    """One row an epoch, with the columns of curves.csv."""
    rows = chain.from_iterable(map(curve_rows, read_folders(folders or ["results"])))
    return pd.DataFrame(rows, columns=list(CURVE_COLUMNS)).astype(dict.fromkeys(CURVES, float))
