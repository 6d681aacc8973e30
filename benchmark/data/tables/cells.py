"""Single cells, however they were typed: gaps, numbers, and other spellings of one value."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Mark = Literal[".", ","]
MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?"]
GAPS = [*MISSING, "none", "-", "--", "–", "—", "."]
_DECORATION = "[\\s\u00a0\u202f'’$€£¥%]"
_EXPONENT = r"(e[-+]?\d+)?"
# By decimal mark: a whole number with its thousands grouped by the other mark, then the decimals.
STYLES: dict[Mark, str] = {
    ".": rf"[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}",
}
TRUE, FALSE = ("true", "wahr", "vrai", "verdadero"), ("false", "falsch", "faux", "falso")


def tidy(column: pd.Series[str]) -> pd.Series[str]:
    """Text without its case and outer spaces. A gap is empty."""
    text = column.astype("string[pyarrow]").fillna("").str.strip().str.lower()
    return text.mask(text.isin(GAPS), "")


def bare(text: pd.Series[str]) -> pd.Series[str]:
    """Tidy text without what may stand around a number."""
    if not text.str.contains(r"[^\d.,e+-]|-$").any():
        return text
    signed = text.str.replace("−", "-").str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    signed = signed.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    return signed.str.replace(_DECORATION, "", regex=True)


def floats(text: pd.Series[str], mark: Mark | None = None) -> pd.Series[float]:
    """Parse `bare` numbers with this decimal mark, or plain ones. Others raise ArrowInvalid."""
    if mark:
        text = text.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    cells = pa.array(text.mask(text == ""))
    return pd.Series(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False), text.index)


def is_number(cell: str) -> bool:
    text = re.sub(_DECORATION, "", cell.lower())
    return any(re.fullmatch(style, text) for style in STYLES.values())


def meanings(cell: str) -> set[str | Decimal]:
    """The values that a cell may stand for. 007 and 7 share one, as a spreadsheet mixes them up."""
    text = unicodedata.normalize("NFC", cell.strip())
    if text.lower() in (*TRUE, *FALSE):
        return {Decimal(text.lower() in TRUE)}
    marks = [
        m for m, style in STYLES.items() if len(text) < 40 and re.fullmatch(style, text.lower())
    ]
    plain = (text.replace("," if each == "." else ".", "").replace(",", ".") for each in marks)
    return {Decimal(each) for each in plain if not re.search(r"[eE][-+]?\d{4}", each)} or {text}


def positions_among(names: tuple[str, ...], cells: list[str]) -> list[int]:
    """Each cell's position in `names`, by its exact text or else by its value. -1 if none fits."""
    exact = {name: at for at, name in enumerate(names)}
    alike: dict[str | Decimal, set[int]] = {}
    for at, name in enumerate(names if {*cells} - exact.keys() else ()):
        for each in meanings(name):
            alike.setdefault(each, set()).add(at)

    def position(cell: str) -> int:
        found = {at for each in meanings(cell) for at in alike.get(each, ())}
        return found.pop() if len(found) == 1 else -1

    return [exact[each] if each in exact else position(each) for each in cells]
