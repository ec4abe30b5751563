"""Whether scores are shown in percent, as accuracies are, or as the plain numbers that a user's function gave."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_PLAIN = ContextVar("scores are plain numbers", default=False)


@contextmanager
def showing_scores(*, plainly: bool) -> Iterator[None]:
    """Sentences, tables and figures that are made within it follow that choice."""
    token = _IS_PLAIN.set(plainly)
    try:
        yield
    finally:
        _IS_PLAIN.reset(token)


def is_plain() -> bool:
    return _IS_PLAIN.get()
