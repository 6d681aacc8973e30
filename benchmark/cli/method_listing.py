"""What `dat-bench list` says of the methods."""

import inspect
from collections.abc import Iterator

import click

from ..config.papers import FAMILIES, PAPERS, paper_of
from ..methods import METHODS
from ..methods.settings import declared_settings
from ..planning.method_groups import groups
from ..report.references import entries
from ..results.rows import as_words

_TOLD = {
    "noise_rate": "the noise rate",
    "transition": "the transition matrix",
    "trusted": "a trusted set",
    "votes": "every vote",
}


def _told(name: str) -> str:
    return ", ".join(_TOLD[each] for each in sorted(METHODS[name]().privileges()))


def _paragraphs(name: str) -> list[str]:
    return [" ".join(each.split()) for each in (inspect.getdoc(METHODS[name]) or "").split("\n\n")]


def _row(name: str) -> tuple[str, str]:
    paper, told = paper_of(name), _told(name)
    title = paper.name if name in PAPERS else _paragraphs(name)[0]
    cost = f"{METHODS[name].passes:g}x"
    return f"{name:<19}{paper.year:<6}{cost:>4}", title + (f", told {told}" if told else "")


def write_methods(page: click.HelpFormatter) -> None:
    members, places = groups(), {name: at for at, name in enumerate(PAPERS)}
    page.write_text(
        "Methods (--methods), with their year and their cost relative to CE. "
        "`dat-bench list METHOD` shows one's settings and citation."
    )
    for family in FAMILIES:
        if names := sorted(members[family.group], key=lambda each: places.get(each, 0)):
            with page.section(f"{family.title} (--methods {family.group})"):
                page.write_dl([*map(_row, names)])
    with page.section("Other groups"):
        page.write_dl([("quick", ", ".join(members["quick"])), ("all", "every method")])
        page.write_text("A group leaves out the methods that need something which the run lacks.")


def _settings(name: str) -> Iterator[tuple[str, str]]:
    for key, setting in declared_settings(METHODS[name]).items():
        shown = float(f"{value:.5g}") if isinstance(value := setting.default, float) else value
        searched = "; `tune` tries {:g} to {:g}".format(*setting.search) if setting.search else ""
        yield as_words({key: shown}), setting.help + searched


def write_method(page: click.HelpFormatter, name: str) -> None:
    method, paper = METHODS[name], paper_of(name)
    for paragraph in _paragraphs(name):
        page.write_text(paragraph)
        page.write_paragraph()
    facts = {
        "Name in tables": paper.name,
        "Family": f"{paper.family.title} (--methods {paper.family.group})",
        "Cost": f"about {method.passes:g}x that of CE",
        "Is told": _told(name) or "only the inputs and the given labels",
        "Its paper uses": ", ".join(method.paper_uses),
        "Needs": ", ".join(method.requires),
    }
    page.write_dl([each for each in facts.items() if each[1]])
    if settings := [*_settings(name)]:
        with page.section(f"Settings (--set {name}.NAME=VALUE)"):
            page.write_dl(settings)
    if paper.key:
        page.write(f"\n{entries()[paper.key]}\n")
