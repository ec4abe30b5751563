"""Catches what a worker prints, compiled libraries included. Ray would leave it in a log on the worker's node."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_MOST_BYTES = 100_000  # of one item


@contextmanager
def captured_output() -> Iterator[Callable[[], str]]:
    """Gives a function that returns what was printed since its last call: the end of it, if it is long."""
    with tempfile.TemporaryFile(buffering=0) as file, ExitStack() as stack:
        for stream in (1, 2):
            stack.callback(os.close, original := os.dup(stream))
            stack.callback(os.dup2, original, stream)
            os.dup2(file.fileno(), stream)

        def printed() -> str:
            sys.stdout.flush()
            sys.stderr.flush()
            if not (size := file.seek(0, os.SEEK_END)):
                return ""
            file.seek(max(0, size - _MOST_BYTES))
            text = file.read().decode(errors="replace")
            file.truncate(file.seek(0))
            return text

        yield printed
