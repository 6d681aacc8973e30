"""What was understood of the data, which every command shows before it works on it."""

import logging
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..collection import Collection, short_list

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    heading: str
    facts: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def show(self, quiet: bool) -> None:
        """What was left out is too important to keep quiet about, and is logged."""
        lines = [f"Left out: {each}." for each in self.left_out]
        if not quiet:
            print("\n  ".join([self.heading, *self.facts, *lines]), file=sys.stderr)
        for line in lines * quiet:
            log.warning("%s %s", self.heading, line)


def show_summaries(summaries: Iterable[Summary], quiet: bool) -> None:
    """Show each once, however many recipes use its data."""
    for each in {repr(each): each for each in summaries}.values():
        each.show(quiet)


def heading(name: str, samples: int, classes: tuple[str, ...] | int) -> str:
    named = isinstance(classes, tuple) and classes
    count = (
        f"{len(named):,} classes ({short_list([*named], 12)})" if named else f"{classes:,} classes"
    )
    return f"{name}: {samples:,} samples in {count}."


def column_facts(samples: Collection) -> list[str]:
    columns = samples.columns
    roles = {"Labels": columns.label, "True labels": columns.true_label, "Groups": columns.group}
    named = [f"{role}: column {name!r}." for role, name in roles.items() if name is not None]
    return [" ".join(named)] * bool(named)
