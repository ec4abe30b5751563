"""How long a learner's trial takes, from timing it on a few of the rows."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from learners.curves import Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.streams import Observations, open_stream

_FEWEST_ROWS = 100
_GROWTH = 3
_LONGEST_GAP = 128  # rows between timed scores. Beyond it, a score costs the same at any gap


class Pace(NamedTuple):
    """In processor seconds."""

    by_step: float  # of a trial that is scored at the ends of its steps
    per_score: float  # of each further score


@dataclass(frozen=True)
class Size:
    """Of a whole trial."""

    n_train: int
    n_test: int
    n_features: int
    n_steps: int
    gap: int | None  # rows between scores within a step

    def guessed_pace(self) -> Pace:
        """For a learner that is not timed. Only its proportions mean anything."""
        row, test_row = 2e-4 + 1e-7 * self.n_features, 1e-8 * (self.n_features + 20)
        return Pace(self.n_train * row + self.n_steps * self.n_test * test_row, 2e-4 + self.n_test * test_row)


@dataclass(frozen=True)
class Timer:
    """Times learners on growing parts of a sample, until one part takes `seconds`."""

    X: Floats
    y: Ints
    n_classes: int
    image_shape: tuple[int, ...] | None
    seconds: float

    def pace(self, learner: Learner, size: Size) -> Pace:
        with warnings.catch_warnings(action="ignore"):
            by_step = self._by_step(learner, size)
            if size.gap is None:
                return Pace(by_step, 0.0)
            if learner.capabilities.refitted:  # each score costs a fit, on half the rows on average
                return Pace(by_step, by_step / (size.n_steps + 1))
            return Pace(by_step, self._per_score(learner, size, min(size.gap, _LONGEST_GAP)))

    def _by_step(self, learner: Learner, size: Size) -> float:
        def timed(share: float) -> float:
            data = self._part(size, share, share)
            ends = np.linspace(0, len(data.y_train), size.n_steps + 1)[1:].round().astype(np.int64)
            return self._timed(learner, data, math.inf, ends)

        largest = min(1.0, len(self.y) / max(size.n_train, size.n_test))
        fewest = max(_FEWEST_ROWS, 2 * self.n_classes, 20 * size.n_steps)
        share = min(fewest / size.n_train, largest / _GROWTH)
        timed(share)  # compiles and imports
        return _extrapolated(timed, share, largest, self.seconds, _grows_faster(learner))

    def _per_score(self, learner: Learner, size: Size, gap: int) -> float:
        def timed(n_scores: int) -> float:
            stops = gap * np.arange(1, n_scores + 1)
            return self._timed(learner, data, gap, stops) - self._timed(learner, data, math.inf, stops[-1:])

        # A compiled learner's scores are cheap, but cost more once its test rows outgrow the processor's cache.
        n_test = min(size.n_test, len(self.y) if learner.capabilities.compiled else 1000)
        data = self._part(size, min(1, 256 / size.n_train), n_test / max(1, size.n_test))
        n_scores, most = 2, max(8, min(size.n_train, 2048) // gap)
        timed(n_scores)
        while (seconds := timed(n_scores := min(4 * n_scores, most))) < self.seconds and n_scores < most:
            pass
        return max(0.0, seconds) / n_scores * max(1, size.n_test) / max(1, n_test)

    def _part(self, size: Size, train_share: float, test_share: float) -> Workload:
        train = slice(max(2 * size.n_steps, round(train_share * size.n_train)))
        test = slice(len(self.y) - min(len(self.y), math.ceil(test_share * size.n_test)), None)
        part = Workload(self.X[train], self.y[train], self.X[test], self.y[test], self.n_classes)
        part.gram_fits = Workload.keeps_gram(size.n_train, size.n_test)  # so that it is scored as the whole would be
        return part

    def _timed(self, learner: Learner, data: Workload, gap: float, stops: Ints) -> float:
        seen = Observations(on_score=None if len(data.y_test) else lambda stream, _: stream.answers(data.X_train[:1]))
        with learner.built(0, is_trial=False) as estimator:
            stream = open_stream(learner, estimator, data, 0, gap, seen, self.image_shape)
            start = time.thread_time()  # other programs may be busy, Ray's start above all
            stream.advance(np.arange(stops[-1]) % len(data.y_train), stops)
            return time.thread_time() - start


def _grows_faster(learner: Learner) -> bool:
    return learner.capabilities.ensemble or learner.capabilities.refitted


def _extrapolated(timed: Callable[[float], float], share: float, largest: float, enough: float, bends: bool) -> float:
    """The time at a share of 1, along the line through the last two timings, or a parabola if they `bend` so far.

    >>> round(_extrapolated(lambda share: 2 + 50 * share, 0.001, 0.1, 1.0, False), 6)
    52.0
    """
    seconds = timed(share)
    while True:
        smaller, before = share, seconds
        share = largest if share * _GROWTH * 1.5 > largest else share * _GROWTH
        seconds = timed(share)
        if share == largest or seconds - before > enough:
            break
    power = min(2.0, max(1.0, math.log(seconds / before, share / smaller))) if bends and before and seconds else 1.0
    return seconds + max(0.0, seconds - before) * (1 - share**power) / (share**power - smaller**power)
