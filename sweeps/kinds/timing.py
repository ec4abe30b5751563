"""How long a sweep's work will take, from timing its start on some of the rows."""

import logging
import math
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from typing import NamedTuple, cast

import numpy as np

from learners.curves import Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.data import Dataset
from sweeps.features.compact import CompactRows
from sweeps.features.extracted import Extracted
from sweeps.features.extraction import plain_features
from sweeps.features.setting import FeatureSetting
from sweeps.orders.neighbours import Points
from sweeps.training import Learner, Run, TrainingData, train
from sweeps.training.runs import TrainingSequence
from sweeps.training.teaching.ensemble import ByStages
from sweeps.training.teaching.own_training import ByOwnFunction
from sweeps.training.teaching.refitted import ByRefitting

log = logging.getLogger(__name__)
_MOST_VALUES = 2**22  # of the training rows that are timed
_FEWEST_ROWS = 100
_GROWTH = 3
_MOST_RUNS = 8  # that are timed together
_SECONDS_AROUND_A_RUN = 1e-3  # to schedule it, and to store its rows


class Work(NamedTuple):
    """`count` pieces of work that can run side by side, and take `seconds` of processor time each."""

    key: str  # of the spec, that would shorten it
    count: int  # type: ignore[assignment]
    seconds: float | None  # None if it cannot be timed
    name: str = ""  # of what cannot be timed
    config_key: str = ""  # if the pieces are trials


class RunShape(NamedTuple):
    """The size of a whole run, and how it is scored."""

    n_train: int
    n_test: int
    n_steps: int
    every: int | str = "step"
    is_stream: bool = False
    tests_before_learning: bool = False


class Stopwatch:
    """Times work on one feature setting. Unless it is `thorough`, it takes a moment, and runs no code of the user's."""

    def __init__(self, dataset: Dataset, rows: Ints, setting: FeatureSetting, *, thorough: bool) -> None:
        self._dataset = dataset
        self._thorough = thorough
        self._enough_seconds = 0.3 if thorough else 0.02
        most_rows = max(4 * len(dataset.classes), 2 * _FEWEST_ROWS, _MOST_VALUES // max(1, setting.n_extracted))
        self._rows = np.random.default_rng(0).permutation(rows)[:most_rows]
        self._setting = setting
        self._data: TrainingData | None = None
        self._timed: dict[object, float | None] = {}

    def run_seconds(self, learner: Learner, shape: RunShape) -> float | None:
        """A grid's first point stands for all its others."""
        key = learner.family, type(learner.teacher), shape
        if key not in self._timed:
            self._timed[key] = self._try_timing(learner, shape)
        return self._timed[key]

    def neighbour_seconds(self, n_rows: int, k: int, metric: str) -> float:
        """Of a whole neighbour table."""
        sample = self._sample().rows
        points = Points("", np.nan_to_num(sample.X_train), sample.y_train, None, sample.n_classes, metric)
        n_sampled = len(sample.y_train)
        n_asked = min(n_sampled, max(16, 2_000_000 // n_sampled))
        points.neighbours(k, 0, 1)  # compiles
        setting_up = _seconds_of(partial(points.neighbours, k, 0, 1))
        seconds = _seconds_of(partial(points.neighbours, k, 0, n_asked))
        return max(seconds - setting_up, seconds / 10) * n_rows**2 / (n_asked * n_sampled)

    def _try_timing(self, learner: Learner, shape: RunShape) -> float | None:
        if isinstance(learner.teacher, ByOwnFunction) or learner.builder.on_gpu:
            return None
        if not (self._thorough or learner.is_built_in):
            return None
        try:
            with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
                return _SECONDS_AROUND_A_RUN + self._whole_run_seconds(learner, shape)
        except (Exception, SystemExit):  # its trials will say why
            log.debug("%s could not be timed.", learner.name, exc_info=True)
            return None

    def _whole_run_seconds(self, learner: Learner, shape: RunShape) -> float:
        """Runs grow until one takes long enough. The time of the whole follows from the last two."""
        most = min(shape.n_train, len(self._rows))
        n_rows = min(max(_FEWEST_ROWS, 2 * len(self._dataset.classes), 20 * shape.n_steps), max(1, most // _GROWTH))
        self._start_seconds(learner, shape, n_rows)  # compiles and imports
        seconds = self._start_seconds(learner, shape, n_rows)
        while True:
            fewer_rows, fewer_seconds = n_rows, seconds
            n_rows = most if n_rows * _GROWTH * 1.5 > most else n_rows * _GROWTH
            seconds = self._start_seconds(learner, shape, n_rows)
            if n_rows == most or seconds - fewer_seconds > self._enough_seconds:
                break
        power = 1.0
        if isinstance(learner.teacher, ByStages | ByRefitting) and fewer_seconds and seconds:
            power = min(2.0, max(1.0, math.log(seconds / fewer_seconds, n_rows / fewer_rows)))
        slope = max(0.0, seconds - fewer_seconds) / (n_rows**power - fewer_rows**power)
        return seconds + slope * (shape.n_train**power - n_rows**power)

    def _start_seconds(self, learner: Learner, shape: RunShape, n_rows: int) -> float:
        """Of a run with all its steps and test rows, and only so many training rows.

        Where runs train in lockstep, a group of them shares that work.
        """
        sample = self._sample()
        width = min(learner.teacher.width(learner, sample), _MOST_RUNS)
        n_rows = math.ceil(n_rows / width)
        X, y = sample.rows.X_train, sample.rows.y_train
        test = np.arange(math.ceil(shape.n_test / width)) % len(y)
        X_test = X[test] if len(test) * X.shape[1] <= _MOST_VALUES else cast(Floats, CompactRows(X, test, 1.0))
        rows = Workload(X[:n_rows], y[:n_rows], X_test, y[test], sample.rows.n_classes)
        rows.gram_fits = Workload.keeps_gram(shape.n_train, shape.n_test)  # so that it is scored as the whole would be
        step_ends = np.unique(np.linspace(0, n_rows, shape.n_steps + 1)[1:].round().clip(1).astype(np.int64))
        run = Run(
            TrainingSequence(np.arange(n_rows), step_ends),
            seed=0,
            every=shape.every,
            is_stream=shape.is_stream,
            tests_before_learning=shape.tests_before_learning,
            is_trial=False,
        )
        teach = partial(train, learner, TrainingData(rows, sample.fitting, sample.image_shape), [run] * width)
        if learner.blueprint and not sample.fitting:  # the first run computes what all trials share
            teach()
        return _seconds_of(teach)

    def _sample(self) -> TrainingData:
        """Features that take long to compute are not at hand. Overlapping clouds of their width then stand in."""
        if self._data is None:
            dataset, setting, rows = self._dataset, self._setting, self._rows
            y = dataset.y
            if setting.embedding or setting.image_shape:
                random, width = np.random.default_rng(0), setting.n_extracted
                centres = random.normal(scale=3 / np.sqrt(width), size=(len(dataset.classes), width))
                y, rows = y[rows], np.arange(len(rows))
                X = centres[y] + random.normal(size=(len(y), width))
                extracted = Extracted(setting.steps, X, np.empty((len(y), 0)), 1.0, setting.shape_of_row(dataset))
            else:
                extracted = plain_features(dataset, setting)
            rows = np.resize(rows, max(len(rows), setting.steps.get("pca", 0)))
            self._data = TrainingData.of(extracted, y, len(dataset.classes), rows, rows[:0])
        return self._data


def _seconds_of(work: Callable[[], object]) -> float:
    start = time.thread_time()  # other programs may be busy, Ray's start above all
    work()
    return time.thread_time() - start
