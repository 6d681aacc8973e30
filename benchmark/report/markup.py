"""Tables as Markdown and LaTeX. Every name stays text."""

import re
import unicodedata
from collections.abc import Callable

from .table import LONGEST_CELL, Table

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        "§": r"$^\S$",
        "°": r"$^\circ$",
        "¶": r"$^\P$",
        "–": "--",
        "—": "---",
    }
)
# What a line of the article class holds, at the tables' size.
_LATEX_LETTERS = 84
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


def _markdown_text(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"([\\`*\[\]<>|$&~]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r'"([^"]*)"', r"``\1''", escaped).replace('"', "''")


def _latex_character(character: str) -> str:
    """Plain pdfLaTeX sets ASCII and the common accents, and stops at any other character."""
    base, *accents = list(unicodedata.normalize("NFD", character))
    plain = " " <= base <= "~" and len(accents) < 2 and set(accents) <= set(_ACCENTS)
    if ord(character) in _LATEX or character in "ßæÆøØœŒłŁ" or (plain and ord(character) < 0x180):
        return character.translate(_LATEX)
    return rf"\textsf{{\scriptsize U+{ord(character):04X}}}"


def _cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header, then the rows."""
    return [
        [bold % escape(e) if (row, at) in table.bold else escape(e) for at, e in enumerate(cells)]
        for row, cells in enumerate([table.header, *table.rows], -1)
    ]


def as_markdown(tables: list[Table]) -> str:
    blocks, title = [], None
    for table in tables:
        if table.title != title:
            title = table.title
            blocks.append(f"## {_markdown_text(title)}")
        blocks.append(f"### {_markdown_text(table.heading)}")
        if table.rows:
            header, *rows = _cells(table, _markdown_text, "**%s**")
            rule = [":--"] * table.stubs + ["--:"] * (len(table.header) - table.stubs)
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
        blocks.append("  \n".join(map(_markdown_text, table.notes)))
    return "\n\n".join(blocks) + "\n"


def as_latex(tables: list[Table]) -> str:
    """Floats to \\input. They need booktabs and no other package."""
    floats = (_latex_float(each, page) for each in tables for page in each.pages(_LATEX_LETTERS))
    # LaTeX stops when too many floats are waiting for a page.
    blocks = (each + "\n\\clearpage" * (at % 16 == 0) for at, each in enumerate(floats, 1))
    return "\n\n".join([r"% Needs \usepackage{booktabs}.", *blocks]) + "\n"


def _latex_float(table: Table, columns: list[int]) -> str:
    continued = columns[table.stubs] > table.stubs
    sentences = (table.title, table.heading, *(["Continued"] if continued else table.notes))
    header, *rows = (
        " & ".join(row[at] for at in columns) + r" \\"
        for row in _cells(table, _latex_text, r"{\bfseries\boldmath %s}")
    )
    alignment = "".join(
        "p{18em}" if table.widths[at] > LONGEST_CELL else "l" if at < table.stubs else "r"
        for at in columns
    )
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_latex_text('. '.join(each.rstrip('.') for each in sentences))}.}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)
