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


def duration(seconds: float) -> str:
    """A time that is only estimated.

    >>> [duration(seconds) for seconds in (0.2, 80, 1000, 162_000, 1e7)]
    ['1 second', '80 seconds', '17 minutes', '45 hours', '116 days']
    """
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    unit = next((name for name, size in units.items() if seconds >= 3 * size), "second")
    return counted(max(1, round(seconds / units.get(unit, 1))), unit)
