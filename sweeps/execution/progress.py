"""Progress on stderr: a bar in a terminal or notebook, and a line now and then in a log."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

_SECONDS_BETWEEN_LINES = 10.0


class Progress:
    def __init__(self, title: str, total: int, transient: bool) -> None:
        self._title, self._total, self._transient = title, total, transient
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._bar: Bar | None = None
        self._start = self._shown = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_interactive or self._console.is_jupyter:
            columns = TextColumn(self._title), BarColumn(), TextColumn("{task.description}")
            self._bar = Bar(*columns, console=self._console, refresh_per_second=4, transient=self._transient)
            self._row = self._bar.add_task(f"0/{self._total:,}", total=self._total)
            self._bar.start()
        return self

    def __exit__(self, *_error: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, n_done: int, seconds_left: Callable[[], float | None]) -> None:
        now = time.monotonic()
        finished = n_done == self._total
        if (self._transient or not finished) and now - self._shown < (0.2 if self._bar else _SECONDS_BETWEEN_LINES):
            return
        self._shown, elapsed = now, now - self._start
        text = f"{n_done:,}/{self._total:,} in {timedelta(seconds=round(elapsed))}"
        if not finished and (left := seconds_left()) is not None:
            text += f", about {timedelta(seconds=round(left))} left"
        if self._bar:
            self._bar.update(self._row, completed=n_done, description=text)
        else:
            self._console.print(f"{self._title}: {text}", soft_wrap=True)
