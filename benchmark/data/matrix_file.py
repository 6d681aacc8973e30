"""A user's transition matrix, as a spreadsheet, pandas or NumPy saves it."""

import csv
import re
from pathlib import Path

import numpy as np

from ..utils.errors import UsageError
from ..utils.hashing import array_digest
from .dataset import Dataset
from .noise import Matrix, Noise, class_conditional

_MOST_BYTES = 50_000_000
# Figures rounded to two places may leave a row's sum this far from 1.
_SLACK = 0.021

Rows = dict[int, list[float | None]]


def matrix_noise(path: Path, dataset: Dataset) -> Noise:
    matrix = read_matrix(path, dataset.num_classes)
    rate = float(np.mean(1 - matrix.diagonal()[dataset.train_labels]))
    # The hash keeps two files of one name, or a file before and after an edit, apart.
    name = re.sub(r"[^A-Za-z0-9]+", "-", path.stem)[:40]
    kind = f"matrix:{name}-{array_digest(matrix.round(12))[:6]}"
    return class_conditional(kind, round(rate, 6), matrix, redrawn=1)


def read_matrix(path: Path, classes: int) -> Matrix:
    """Titles, blank rows, a header and a column of class names may surround the numbers."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise UsageError(f"{path} is over {_MOST_BYTES // 10**6} MB: too large for a matrix.")
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        readings = [_numeric_rows(lines, separator) for separator in ";\t|, "]
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError, csv.Error:
        raise UsageError(f"{path} is not CSV text in UTF-8. Save it as that.") from None
    rows = max(
        readings, key=lambda each: sum(cell is not None for row in each.values() for cell in row)
    )
    matrix = _square(path, rows, classes)

    sums = matrix.sum(1)
    if matrix.min() < 0 or np.abs(sums - 1).max() > _SLACK:
        worst = int(np.where(matrix.min(1) < 0, np.inf, np.abs(sums - 1)).argmax())
        hint = " The columns sum to 1: transpose it."
        transposed = np.abs(matrix.sum(0) - 1).max() <= _SLACK
        raise UsageError(
            f"{path}: row i holds the probabilities of each label for true class i, none negative "
            f"and summing to 1, but class {worst} has a sum of {sums[worst]:.4g} and a least value "
            f"of {matrix[worst].min():.4g}.{hint if transposed else ''}"
        )
    return matrix / sums[:, None]


def _number(cell: str) -> float | None:
    text = cell.strip().replace(",", ".")
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _numeric_rows(lines: list[str], separator: str) -> Rows:
    """By line number, the rows that hold two numbers or more, without wholly empty columns."""
    table = csv.reader(
        (line.strip(" ") for line in lines), delimiter=separator, skipinitialspace=True
    )
    rows = {
        line: cells
        for line, cells in enumerate(table, 1)
        if sum(_number(cell) is not None for cell in cells) >= 2
    }
    used = {at for cells in rows.values() for at, cell in enumerate(cells) if cell.strip()}
    return {
        line: [_number(cell) for at, cell in enumerate(cells) if at in used]
        for line, cells in rows.items()
    }


def _square(path: Path, rows: Rows, classes: int) -> Matrix:
    for line, row in rows.items():
        if not classes <= len(row) <= classes + 1 or None in row[-classes:]:
            raise UsageError(
                f"{path}, line {line}: expected one number for each of the {classes} classes, "
                "with no empty cell or text among them."
            )
    in_order = [list(range(classes)), list(range(1, classes + 1))]
    if len(rows) > classes and rows[min(rows)][-classes:] in in_order:
        del rows[min(rows)]
    if len(rows) != classes:
        hint = " Remove any totals, and put a header of class numbers in order."
        raise UsageError(
            f"{path} has {len(rows)} rows of numbers, but the data set has {classes} classes."
            + (hint if len(rows) > classes else "")
        )
    names = [row[0] for row in rows.values() if len(row) > classes and row[0] is not None]
    if names and names not in in_order:
        raise UsageError(f"{path}: a first column of class numbers must be whole and in order.")
    return np.array([row[-classes:] for row in rows.values()], dtype=np.float64)
