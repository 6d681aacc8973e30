"""Mistakes that the user can correct, each worded as one line."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UsageError(ValueError):
    """Bad input. The message says what to change."""


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def as_reason(error: BaseException) -> str:
    """A UsageError's message needs no type before it."""
    return one_line(error).removeprefix(f"{UsageError.__name__}: ")


def plain_name(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).casefold()


def match_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The known name that `name` spells, ignoring case, hyphens and underscores."""
    names = list(known)
    if name in names:
        return name
    by_plain = {plain_name(each): each for each in names}
    if plain_name(name) in by_plain:
        return by_plain[plain_name(name)]
    close = difflib.get_close_matches(plain_name(name), by_plain, n=1, cutoff=0.5)
    begun = [each for each in by_plain if plain_name(name).startswith(each)]
    hint = "".join(f" Did you mean {by_plain[each]!r}?" for each in (begun + close)[:1])
    choices = f"Choose from: {', '.join(names)}." if names else "There are none."
    raise UsageError(f"Unknown {kind} {name!r}.{hint} {choices}")


@contextmanager
def as_usage_error(owner: str = "") -> Iterator[None]:
    """Turn a failed validation of `owner`'s fields into a UsageError."""
    from pydantic import ValidationError  # Slow to import, and `--help` needs this module.

    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in (owner, *first["loc"][:1]) if part)
        reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise UsageError(f"Bad {field} {first['input']!r}: {reason}.") from None
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"Bad {owner} settings: {error}.") from None
