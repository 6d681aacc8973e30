"""The order of the methods, from the cells that they share. templates/ordering.js does the same."""

from typing import Any

import pandas as pd


def shared_part(standings: pd.DataFrame) -> pd.DataFrame:
    """Of a table of cells by methods, the largest part with no gap.

    So one extra cell, or one method that was hardly run, leaves the rest as it was.
    """
    present: Any = standings.notna().to_numpy()
    choices = [present.all(1), *present.T, (2 * present.sum(1) > present.shape[1])]
    parts = [(cells, present[cells].all(0)) for cells in choices if cells.any()]
    if not parts:
        return standings.iloc[:0, :0]
    cells, methods = max(parts, key=lambda e: ((e[1].sum() - 1) * e[0].sum(), e[1].sum()))
    return standings.loc[cells, methods]


def best_first(standings: pd.DataFrame) -> list[str]:
    """Methods outside the shared part come last, by their lead over its methods where they ran."""
    shared = shared_part(standings)
    leads = standings.sub(standings[shared.columns].mean(axis=1), axis=0).mean()
    leads.loc[shared.columns] = shared.mean()
    keys = leads.round(6).fillna(-1000)
    return sorted(standings.columns, key=lambda each: (each not in shared.columns, -keys[each]))
