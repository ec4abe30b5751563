"""The worker's side of checkpoints: when a long run reports its progress and its state to the driver."""

import io
import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from sweeps.store.trial import Ids, SavedState

SECONDS_BETWEEN_CHECKPOINTS = 30.0
MOST_STATE_BYTES = 10**9
_REPORTS_PER_CHECKPOINT = 3


class Report(NamedTuple):
    """What a running batch tells the driver."""

    progress: str = ""  # such as "3/10 steps"
    state: SavedState | None = None
    warning: str = ""


@dataclass(frozen=True)
class Channel:
    """A batch's line to the driver. It carries the driver's limits, so that all workers have the same."""

    send: Callable[[Report], None]
    resumed: SavedState | None  # from an earlier attempt
    seconds_between_checkpoints: float
    most_state_bytes: int

    @property
    def seconds_between_reports(self) -> float:
        return self.seconds_between_checkpoints / _REPORTS_PER_CHECKPOINT


class Checkpoint:
    """Saves and resumes the work on one group of items. Without a channel or ids, it does nothing.

    That work may be several training runs in turn, which must be the same on every attempt. So a saved state holds the
    results of those that have finished, and then the state of the present one.
    """

    def __init__(self, channel: Channel | None = None, ids: Ids = ()) -> None:
        self._channel = channel
        self._ids = ids
        self._results: list[Any] = []
        self._n_results_used = 0
        resumed = channel.resumed if channel and channel.resumed and channel.resumed.ids == ids else None
        self._content = io.BytesIO(resumed.content) if resumed else None
        self.earlier_seconds = resumed.seconds if resumed else 0.0
        self.is_unproven = resumed is not None  # it was resumed, and no step has succeeded since
        self._start = self._last_step = time.monotonic()
        self._step_seconds = 0.0
        self._save_at = self._report_at = math.inf
        if channel and ids:
            self._save_at = self._start + channel.seconds_between_checkpoints
            self._report_at = self._start + channel.seconds_between_reports

    def finished_result(self) -> Any:
        """The result of the next training run if an earlier attempt finished it, and else None."""
        if self._content and not self._content.tell():
            self._results = pickle.load(self._content)
        if self._n_results_used == len(self._results):
            return None
        self._n_results_used += 1
        return self._results[self._n_results_used - 1]

    def add_result(self, result: Any) -> None:
        self._results.append(result)
        self._n_results_used += 1

    def take_state(self) -> IO[bytes] | None:
        """What `write_state` wrote for the training run that an earlier attempt left unfinished."""
        content, self._content = self._content, None
        return content

    def is_due(self) -> bool:
        """Call it after each step. A state is due if one more such step would end too long after the last one."""
        now = time.monotonic()
        self._step_seconds = now - self._last_step
        self._last_step = now
        self.is_unproven = False
        return now >= self._report_at or now + self._step_seconds >= self._save_at

    def report(self, name: str, progress: str, write_state: Callable[[IO[bytes]], None]) -> None:
        """Send the progress, and the state if that is due. `name` is the learner's, for a warning."""
        channel = self._channel
        assert channel is not None
        saves = self._last_step + self._step_seconds >= self._save_at
        report = self._with_state(name, write_state) if saves else Report()
        channel.send(report._replace(progress=progress))
        self._last_step = time.monotonic()
        self._report_at = self._last_step + channel.seconds_between_reports
        if saves:
            self._save_at = self._last_step + channel.seconds_between_checkpoints if report.state else math.inf

    def _with_state(self, name: str, write_state: Callable[[IO[bytes]], None]) -> Report:
        assert self._channel is not None
        content = _LimitedBuffer(self._channel.most_state_bytes)
        try:
            pickle.dump(self._results, content, pickle.HIGHEST_PROTOCOL)
            write_state(content)
        except Exception as error:
            reason = error if content.is_full else f"its state does not pickle ({type(error).__name__}: {error!s:.200})"
            return Report(warning=f"{name} gets no checkpoints, so a run that is interrupted starts anew: {reason}.")
        seconds = self.earlier_seconds + time.monotonic() - self._start
        return Report(state=SavedState(self._ids, seconds, content.getvalue()))


class _LimitedBuffer(io.BytesIO):
    """It stops a pickler as soon as the state proves too large."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self._most_bytes = most_bytes
        self.is_full = False

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self._most_bytes:
            self.is_full = True
            raise ValueError(f"its state is larger than {self._most_bytes / 1e9:g} GB")
        return super().write(data.raw() if isinstance(data, pickle.PickleBuffer) else data)
