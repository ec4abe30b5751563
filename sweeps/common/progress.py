"""Progress on stderr: a bar in a terminal or notebook, and a line now and then in a log."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from datetime import timedelta
from itertools import islice
from typing import Self, TypeVar

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

T = TypeVar("T")
_SECONDS_BETWEEN_LINES = 10.0
_MOST_RUNNING = 3


class Progress:
    """It may be entered again, and goes on where it was. A `transient` one leaves no trace of a short run."""

    def __init__(self, title: str, total: int, transient: bool) -> None:
        self._title, self._total, self._transient = title, total, transient
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._is_live = self._console.is_interactive or self._console.is_jupyter
        self._bar: Bar | None = None
        self._start = self._shown = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def update(
        self, n_done: int, seconds_left: Callable[[], float | None] = lambda: None, running: Collection[str] = ()
    ) -> None:
        """`running` says how far each long item is, such as "3/10 steps"."""
        now = time.monotonic()
        finished = n_done == self._total
        pause = _SECONDS_BETWEEN_LINES if not self._is_live else 0.2 if self._bar or not self._transient else 1.0
        if (self._transient or not finished) and now - self._shown < pause:
            return
        self._shown, elapsed = now, now - self._start
        text = f"{n_done:,}/{self._total:,} in {timedelta(seconds=round(elapsed))}"
        if not finished and (left := seconds_left()) is not None:
            text += f", about {timedelta(seconds=round(left))} left"
        if running:
            text += f"; running at {', '.join(islice(running, _MOST_RUNNING))}"
        if len(running) > _MOST_RUNNING:
            text += f" and {len(running) - _MOST_RUNNING:,} more"
        if self._is_live and (self._transient or not finished):
            self._show_bar(n_done, text)
        else:
            self.__exit__()
            self._console.print(f"{self._title}: {text}", soft_wrap=True)

    def _show_bar(self, n_done: int, text: str) -> None:
        if self._bar is None:
            columns = TextColumn(self._title, markup=False), BarColumn(), TextColumn("{task.description}")
            self._bar = Bar(*columns, console=self._console, refresh_per_second=4, transient=True)
            self._row = self._bar.add_task(text, total=self._total, completed=n_done)
            self._bar.start()
        self._bar.update(self._row, completed=n_done, description=text)


def with_progress(title: str, items: Iterable[T], total: int | None = None) -> Iterator[T]:
    """The items. If the loop over them takes long, it shows how far it is."""
    with Progress(title, len(items) if isinstance(items, Sized) else total or 0, transient=True) as progress:
        for n_done, item in enumerate(items, 1):
            yield item
            progress.update(n_done)
