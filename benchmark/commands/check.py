"""`check`: the conformance suite for one method."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

from ..conformance.checks import CHECKS
from ..methods import METHODS
from ..planning.grid import check_installed
from ..plugins import load_plugins
from ..utils.errors import match_name


def check(name: str, plugins: Iterable[str | Path] = ()) -> Iterator[tuple[str, Exception | None]]:
    """Each check's title, with its error if it failed."""
    load_plugins(plugins)
    name = match_name("method", name, METHODS)
    check_installed(METHODS[name])
    torch.set_num_threads(1)
    for title, one_check in CHECKS.items():
        try:
            one_check(name)
        except Exception as error:  # A plugin's code may raise anything.
            yield title, error
        else:
            yield title, None
