"""Tables as Markdown and LaTeX. Every name stays text."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby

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
        "▸": r"$\triangleright$",
        "–": "--",
        "—": "---",
    }
)
# What a line of the article class holds at the tables' size, and one and both of two columns.
_LATEX_LETTERS, _ONE_COLUMN, _TWO_COLUMNS = 84, 58, 135
_NEEDS = r"% Needs \usepackage{booktabs}."
# A table that is still too wide shrinks, if the document has graphicx.
_FITTED = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\usebox0"
)
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


def _markdown_text(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"([\\`*\[\]<>|$&~]|\b_|_\b)", r"\\\1", " ".join(text.split()))


@cache
def _latex_text(text: str) -> str:
    escaped = "".join(map(latex_character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r'"([^"]*)"', r"``\1''", escaped).replace('"', "''")


@cache
def latex_character(character: str) -> str:
    """Plain pdfLaTeX sets ASCII and the common accents, and stops at any other character."""
    base, *accents = list(unicodedata.normalize("NFD", character))
    plain = " " <= base <= "~" and len(accents) < 2 and set(accents) <= set(_ACCENTS)
    if ord(character) in _LATEX or character in "ßæÆøØœŒłŁ" or (plain and ord(character) < 0x180):
        return character.translate(_LATEX)
    return rf"\textsf{{\scriptsize U+{ord(character):04X}}}"


def _cells(
    table: Table, escape: Callable[[str], str], bold: str, underlined: str
) -> list[list[str]]:
    def cell(place: tuple[int, int], text: str) -> str:
        form = bold if place in table.bold else underlined if place in table.underlined else "%s"
        return form % escape(text)

    return [
        [cell((row, at), e) for at, e in enumerate(cells)] for row, cells in enumerate(table.rows)
    ]


def as_markdown(tables: list[Table]) -> str:
    blocks, title = [], None
    for table in tables:
        if table.title != title:
            title = table.title
            blocks.append(f"## {_markdown_text(title)}")
        blocks.append(f"### {_markdown_text(table.heading)}")
        if table.rows:
            rule = [":--"] * table.stubs + ["--:"] * (len(table.header) - table.stubs)
            rows = [[*map(_markdown_text, table.flat_header)], rule]
            for at, row in enumerate(_cells(table, _markdown_text, "**%s**", "<ins>%s</ins>")):
                family = (
                    [f"*{table.families[at]}*", *[""] * (len(row) - 1)]
                    if at in table.families
                    else None
                )
                rows += [family, row] if family else [row]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks.append("  \n".join(map(_markdown_text, table.notes)))
    return "\n\n".join(blocks) + "\n"


def as_latex(tables: list[Table]) -> str:
    """Floats to \\input. They need booktabs and no other package."""
    floats = (each for table in tables for each in _latex_floats(table, _LATEX_LETTERS, "table"))
    # LaTeX stops when too many floats are waiting for a page.
    blocks = (each + "\n\\clearpage" * (at % 16 == 0) for at, each in enumerate(floats, 1))
    return "\n\n".join([_NEEDS, *blocks]) + "\n"


def as_paper_table(table: Table) -> str:
    """For one column of a two-column paper if it fits, and else for both."""
    table = table.compact()
    fits = len([*table.pages(_ONE_COLUMN)]) == 1
    floats = _latex_floats(table, _TWO_COLUMNS, "table" if fits else "table*", labelled=True)
    return "\n\n".join([_NEEDS, *floats]) + "\n"


def _latex_floats(table: Table, letters: int, kind: str, labelled: bool = False) -> Iterator[str]:
    cells = _cells(table, _latex_text, r"{\bfseries\boldmath %s}", r"\underline{%s}")
    widths = table.widths
    for number, columns in enumerate(table.pages(letters)):
        sentences = (table.title, table.heading, *(["Continued"] if number else table.notes))
        alignment = "".join(
            ("p{18em}" if widths[at] > LONGEST_CELL else "l" if at < table.stubs else "r")
            for at in columns
        )
        body = []
        for at, row in enumerate(cells):
            if at in table.families:
                body += [r"\addlinespace"] * bool(at)
                body.append(
                    rf"\multicolumn{{{len(columns)}}}{{l}}{{\emph{{{table.families[at]}}}}} \\"
                )
            body.append(" & ".join(row[each] for each in columns) + r" \\")
        lines = [
            rf"\begin{{{kind}}}[{'tbp' if labelled else 'htbp'}]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{_latex_text('. '.join(each.rstrip('.') for each in sentences))}.}}",
            *[rf"\label{{tab:{table.name}}}"] * (labelled and not number),
            rf"\sbox0{{\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *_latex_header(table, columns),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            _FITTED,
            rf"\end{{{kind}}}",
        ]
        yield "\n".join(lines)


def _latex_header(table: Table, columns: list[int]) -> Iterator[str]:
    if table.groups:
        cells, rules, start = [], "", 1
        for title, group in groupby(table.groups[each] for each in columns):
            count = len([*group])
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{_latex_text(title)}}}")
            rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}" * bool(title)
            start += count
        yield " & ".join(cells) + rf" \\ {rules}"
    yield " & ".join(_latex_text(table.header[each]) for each in columns) + r" \\"
