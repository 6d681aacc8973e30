"""Tables as Markdown and LaTeX. Every name stays text."""

import re

from dat_bench.report.tables import Table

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
        "–": "--",
    }
)


def _markdown_text(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"([\\`*\[\]<>|$&~]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return re.sub(r'"([^"]*)"', r"``\1''", " ".join(text.split()).translate(_LATEX))


def as_markdown(tables: list[Table]) -> str:
    blocks, title = [], None
    for table in tables:
        if table.title != title:
            title = table.title
            blocks.append(f"## {_markdown_text(title)}")
        blocks.append(f"### {_markdown_text(table.heading)}")
        if table.rows:
            header, *rows = (map(_markdown_text, row) for row in [table.header, *table.rows])
            rule = [":--"] * table.stubs + ["--:"] * (len(table.header) - table.stubs)
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
        blocks.append("  \n".join(map(_markdown_text, table.notes)))
    return "\n\n".join(blocks) + "\n"


def as_latex(tables: list[Table]) -> str:
    """Floats to \\input. They need booktabs and no other package."""
    blocks = [r"% Needs \usepackage{booktabs}."]
    for table in (each for each in tables if each.rows):
        sentences = (each.rstrip(".") for each in (table.title, table.heading, *table.notes))
        header, *rows = (
            " & ".join(map(_latex_text, row)) + r" \\" for row in [table.header, *table.rows]
        )
        alignment = "l" * table.stubs + "r" * (len(table.header) - table.stubs)
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_latex_text('. '.join(sentences))}.}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"
