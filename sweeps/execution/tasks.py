"""What a worker does with one batch of items. Ray and the serial executor run this same code."""

import faulthandler
import signal
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from types import FrameType
from typing import Any

from sweeps.common.packages import is_own
from sweeps.execution.checkpoints import Channel, Checkpoint, Report
from sweeps.execution.children import end_children
from sweeps.execution.gpus import ends_gpu_context
from sweeps.execution.output import captured_output
from sweeps.store.trial import Ids

# A batch that proves slow hands back what it has, so that finished work is soon written.
_BATCH_SECONDS = 3.0
_SECONDS_BEFORE_CHILDREN_END = 0.5
_SECONDS_BEFORE_KILL = 3.0
_FEWEST_SECONDS = 1e-3  # a timer of 0 would never expire
_LONGEST_MESSAGE = 2000
_LONGEST_TRACEBACK = 10_000


@dataclass(frozen=True)
class Failure:
    """Why an item gave no value."""

    message: str
    traceback: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What became of one item."""

    item: Any
    value: Any = None
    failure: Failure | None = None
    seconds: float = 0.0
    output: str = ""  # what it printed, on a worker


class Task(ABC):
    """What is done with each item. It is sent to the workers once, for as long as the driver holds it."""

    def warm_up(self, item: Any) -> None:  # noqa: B027 (optional)
        """Compile or load code, so that this counts towards no item's time."""

    @abstractmethod
    def run(self, items: Sequence[Any], checkpoint: Checkpoint) -> list[Any]:
        """A value for each item. After an exception they are tried in smaller groups, until one fails alone."""

    def width(self, item: Any) -> int:
        """How many items like this one `run` would best be given."""
        return 1

    def ids_of(self, items: Sequence[Any]) -> Ids:
        """The ids under which a checkpoint of these items is kept. A task that makes no checkpoints gives none."""
        return ()

    def gather(self, outcomes: Sequence[Outcome]) -> Any:
        """What the driver is sent of a batch."""
        return outcomes


@dataclass(frozen=True)
class Done:
    """The first `count` items of a batch have run."""

    count: int
    seconds: float
    gathered: Any
    n_failed: int = 0
    spoilt_its_process: bool = False
    n_suspects: int = 0  # the next items, which spoilt it together. None of them has an outcome yet
    interruption: BaseException | None = None  # such as Ctrl-C, which is to be raised once these are delivered


@dataclass(frozen=True)
class Lost:
    """A batch's process or node died."""

    reason: str
    suspicious: bool  # an item may have been the cause


class _SpoiltByGroupError(Exception):
    """A group ended the GPU's context, so that this process cannot find out which of its items did."""


class TimeLimitExceeded(BaseException):
    """Ends an item at its time limit. It is no `Exception`, so that a learner's own handlers let it through."""


def run_batch(
    task: Task, items: Sequence[Any], time_limit: float | None, channel: Channel | None = None, *, own_process: bool
) -> Done:
    """`own_process` says that this process may be ended, and will be replaced."""
    outcomes: list[Outcome] = []
    seconds = 0.0
    is_spoilt = False
    width = task.width(items[0])
    interruption = None
    n_suspects = 0
    try:
        with captured_output() if own_process else nullcontext(str) as printed:
            while len(outcomes) < len(items) and seconds <= _BATCH_SECONDS and not is_spoilt:
                group = items[len(outcomes) : len(outcomes) + width]
                for outcome, error in _attempts(task, group, time_limit, channel, own_process):
                    outcomes.append(replace(outcome, output=printed()) if own_process else outcome)
                    seconds += outcome.seconds
                    is_spoilt = own_process and error is not None and ends_gpu_context(error)
                    if is_spoilt:
                        break
    except _SpoiltByGroupError as error:
        is_spoilt = True
        n_suspects = error.args[0]
    except (KeyboardInterrupt, SystemExit) as error:
        if own_process or not outcomes:
            raise
        interruption = error
    n_failed = sum(bool(outcome.failure) for outcome in outcomes)
    return Done(len(outcomes), seconds, task.gather(outcomes), n_failed, is_spoilt, n_suspects, interruption)


def _attempts(
    task: Task, group: Sequence[Any], time_limit: float | None, channel: Channel | None, own_process: bool
) -> Iterator[tuple[Outcome, BaseException | None]]:
    """A group that fails is halved. So a GPU that ran out of memory gets fewer, and a bad item fails alone.

    If it fails in the first step after its checkpoint, that may be the cause, and it starts anew as it is.
    """
    start = time.perf_counter()
    checkpoint = Checkpoint()
    try:
        task.warm_up(group[0])
        checkpoint = Checkpoint(channel, task.ids_of(group))
        start = time.perf_counter() - checkpoint.earlier_seconds
        with limited_time(time_limit and time_limit * len(group), own_process, checkpoint.earlier_seconds):
            values = task.run(group, checkpoint)
    except (Exception, TimeLimitExceeded, SystemExit) as error:
        if _is_rays_exit(error):
            raise
        is_spoilt = own_process and ends_gpu_context(error)
        if channel and checkpoint.is_unproven and isinstance(error, Exception) and not is_spoilt:
            channel.send(Report(warning=f"A run starts anew, since its checkpoint failed: {_failure(error).message}"))
            channel = replace(channel, resumed=None)
            retries = [group]
        elif len(group) == 1:
            yield Outcome(group[0], None, _failure(error), time.perf_counter() - start), error
            return
        elif is_spoilt:
            raise _SpoiltByGroupError(len(group)) from error
        else:
            retries = [group[: len(group) // 2], group[len(group) // 2 :]]
    else:
        seconds = (time.perf_counter() - start) / len(group)
        yield from ((Outcome(item, value, None, seconds), None) for item, value in zip(group, values, strict=True))
        return
    for items in retries:  # outside the handler, whose traceback would keep the failed group's memory
        yield from _attempts(task, items, time_limit, channel, own_process)


def _is_rays_exit(error: BaseException) -> bool:
    """Ray ends a process by SystemExit, from its signal handler. That is no failure of the item that it interrupts."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, SystemExit) and frames[-1].f_globals.get("__name__", "").startswith("ray.")


def _failure(error: BaseException) -> Failure:
    """The error in one line, with any advice that was attached to it; and its traceback from where our code ends."""
    message = " ".join([f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE], *getattr(error, "__notes__", ())])
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not is_own(Path(frame.filename)) and frame.name != "__exit__"]
    report.stack = traceback.StackSummary.from_list(frames or report.stack)
    text = "".join(report.format())[-_LONGEST_TRACEBACK:]
    return Failure(*(each.encode(errors="replace").decode() for each in (message, text)))


def can_limit_time() -> bool:
    return hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()


@contextmanager
def limited_time(limit: float | None, own_process: bool, spent: float = 0.0) -> Iterator[None]:
    """`spent` seconds of the limit have gone in earlier attempts."""
    if limit is None:
        yield
        return
    seconds = max(limit - spent, _FEWEST_SECONDS)

    def expire(_signal: int, _frame: FrameType | None) -> None:
        raise TimeLimitExceeded(f"passed the time limit of {limit:g} s")

    with ExitStack() as stack:
        if can_limit_time():
            stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, expire))
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            seconds_to_kill = seconds + _SECONDS_BEFORE_KILL
        else:
            seconds_to_kill = seconds
        # A call such as os.system sees the signal only once its child has ended.
        timer = threading.Timer(seconds + _SECONDS_BEFORE_CHILDREN_END, end_children)
        stack.callback(timer.cancel)
        timer.start()
        if own_process:  # compiled code never sees the signal, and some systems lack it: this watchdog needs none
            stack.callback(faulthandler.cancel_dump_traceback_later)
            faulthandler.dump_traceback_later(seconds_to_kill, exit=True, file=sys.__stderr__ or 2)
        yield
