"""Counts and names in messages and findings."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def task_name(classes: Iterable[str]) -> str:
    """A fixed task goes by its classes.

    >>> task_name(["4", "5"])
    '4 + 5'
    """
    return " + ".join(classes)
