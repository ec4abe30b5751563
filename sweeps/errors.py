"""The errors that reach a user as one message instead of a traceback."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """A spec, file or option that cannot be used. The message names the cause; the command exits with status 2."""


class MissingFileError(InputError):
    """A data file that is not where the spec says."""


class RunError(RuntimeError):
    """The sweep stopped for an outside reason, such as a full disk. Stored trials are safe, and it can resume."""


def did_you_mean(word: str, choices: Iterable[str], most_listed: int = 25) -> str:
    """A sentence that offers the nearest choice, or else lists them.

    >>> did_you_mean("cuont", ["count", "repeats"])
    "Did you mean 'count'?"
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:most_listed])}{', ...' if len(names) > most_listed else ''}."


def refuse_repeats(values: Sequence[object], key: str) -> None:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise InputError(f"{key}: entry {position} is the same as entry {values.index(value)}, counting from 0.")
