"""Workbooks, Parquet and `.npz` files, whose values keep their types."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet

from ...utils.errors import UsageError
from .edits import Edits


def _donors(edits: Edits, count: int) -> Any:
    """For each row, the row whose label it takes."""
    rows = np.arange(count)
    for row, name in edits.labels.items():
        if name not in edits.examples:
            raise UsageError(
                f"No sample is labelled {name!r}, so there is no value to store for it."
            )
        rows[row] = edits.examples[name]
    return rows


def _kept(edits: Edits, count: int) -> Any:
    return np.delete(np.arange(count), [*edits.dropped])


def rewrite_parquet(source: Path, target: Path, edits: Edits) -> None:
    table = pyarrow.parquet.read_table(source)
    place = table.schema.get_field_index(edits.column)
    labels = table.column(place).take(_donors(edits, len(table)))
    table = table.set_column(place, table.field(place), labels)
    pyarrow.parquet.write_table(table.take(_kept(edits, len(table))), target)


def rewrite_npz(source: Path, target: Path, edits: Edits) -> None:
    with np.load(source, allow_pickle=False) as stored:
        arrays = dict(stored)
    count = len(arrays[edits.column])
    arrays[edits.column] = arrays[edits.column][_donors(edits, count)]
    for name, array in arrays.items():
        if "test" not in name.lower() and "val" not in name.lower() and array.shape[:1] == (count,):
            arrays[name] = array[_kept(edits, count)]
    with target.open("wb") as file:
        np.savez_compressed(file, **arrays)


def rewrite_workbook(source: Path, target: Path, edits: Edits, layout: dict[str, Any]) -> None:
    import openpyxl  # Slow to import.

    # Saved again, a formula would lose its value, and its references would not follow the rows.
    book = openpyxl.load_workbook(source, data_only=True)
    sheet, column = book[layout["sheet"]], layout["places"][edits.column] + 1
    for row, value in edits.values(lambda each: sheet.cell(each, column).value).items():
        cell = sheet.cell(row, column, value)
        if isinstance(value, str):
            cell.data_type = "s"  # Even if it begins as a formula does.
    if edits.dropped:
        gone, last = sorted(edits.dropped), sheet.max_row
        width = openpyxl.utils.get_column_letter(sheet.max_column)
        for count, (row, following) in enumerate(zip(gone, [*gone[1:], last + 1], strict=True), 1):
            if following > row + 1:
                sheet.move_range(f"A{row + 1}:{width}{following - 1}", rows=-count)
        sheet.delete_rows(last - len(gone) + 1, len(gone))
    book.save(target)
