"""One table across data sets, with a header over each."""

from collections import Counter

from .cell_statistics import MISSING
from .measures import Measure
from .scoreboard import CEILING, Scoreboard
from .table import Table, family_starts


def short_titles(boards: list[Scoreboard]) -> list[str]:
    """Each one's data set, with a number where there are several of that name."""
    names = [each.comparison.runs["dataset"].iloc[0] for each in boards]
    counts = Counter(names)
    return [
        e if counts[e] == 1 else f"{e} ({names[: at + 1].count(e)})" for at, e in enumerate(names)
    ]


def spanning_table(boards: list[Scoreboard], rule: Measure, order: list[str]) -> Table:
    comparisons = [each.comparison for each in boards]
    owners = {label: each for each in reversed(comparisons) for label in each.labels}
    labels = [each for each in order if each in owners]
    header, groups, notes = ["method"], [""], []
    rows = [[owners[each].marked_name(each)] for each in labels]
    if any(each.ceiling is not None for each in comparisons):
        labels, rows = [*labels, CEILING], [*rows, [CEILING]]
    marks: dict[str, set[tuple[int, int]]] = {"bold": set(), "underlined": set()}
    for board, title in zip(boards, short_titles(boards), strict=True):
        comparison, table = board.comparison, board.table(rule)
        if not table.rows:
            continue
        names = comparison.labels + [CEILING] * (comparison.ceiling is not None)
        own = dict(zip(names, table.rows, strict=True))
        for label, row in zip(labels, rows, strict=True):
            row += own[label][1:] if label in own else [MISSING] * len(comparison.conditions)
        for name, places in marks.items():
            places |= {
                (labels.index(comparison.labels[r]), len(header) + c - 1)
                for r, c in getattr(table, name)
            }
        header += comparison.conditions
        groups += [title] * len(comparison.conditions)
        own_notes = [each for each in comparison.notes if each not in comparison.legend()]
        notes += [each for each in table.notes if each not in own_notes]
        notes += [f"{title}: {each}" for each in own_notes if not each.startswith("[paper")]
        notes += [f"{title} is {comparison.title}."] * (title != comparison.runs["dataset"].iloc[0])
    return Table(
        f"{', '.join(dict.fromkeys(groups[1:]))} together",
        rule.heading.format(
            scored="Test accuracy"
            if not all(e.noisy_test for e in comparisons)
            else comparisons[0].scored
        ),
        header,
        rows,
        [*dict.fromkeys(notes)],
        bold=frozenset(marks["bold"]),
        underlined=frozenset(marks["underlined"]),
        groups=(*groups,),
        families=family_starts(labels, comparisons[0].families),
        name=f"all-{rule.name}",
    )
