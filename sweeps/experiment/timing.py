"""How long a sweep's work will take, from timing its start on some of the rows."""

import logging
import math
import statistics
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from io import StringIO
from typing import NamedTuple, cast

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.data import Dataset
from sweeps.execution.tasks import TimeLimitExceeded, limited_time
from sweeps.features.compact import CompactRows
from sweeps.features.extracted import Extracted
from sweeps.features.extraction import extraction_seconds, plain_features
from sweeps.features.setting import FeatureSetting
from sweeps.orders.neighbours import Points
from sweeps.training.adapters.network import backbone_seconds
from sweeps.training.learner import Learner, RunSize
from sweeps.training.loop import train, warm_up
from sweeps.training.runs import Run, TrainingData, TrainingSequence

log = logging.getLogger(__name__)
_MOST_VALUES = 2**22  # of the training rows that are timed
_FEWEST_ROWS = 100
_GROWTH = 3
_STEPS_OF_A_SHORT_RUN = 3
_MOST_UPDATES = 1000  # in each of those steps
_MOST_RUNS = 8  # that are timed together
_MOST_SECONDS_OF_USERS_CODE = 4.0
_SECONDS_AROUND_A_RUN = 1e-3  # to schedule it, and to store its rows


class Work(NamedTuple):
    """`count` pieces of work that can run side by side, and take `seconds` of processor time each."""

    key: str  # of the spec, that would shorten it
    count: int  # type: ignore[assignment]
    seconds: float | None  # None if it cannot be timed
    name: str = ""  # of what cannot be timed
    config_key: str = ""  # if the pieces are trials
    least_seconds: float | None = None  # if tuning may choose a quicker setting

    def times(self, factor: float) -> "Work":
        """With pieces that take so many times as long."""
        least_seconds = self.least_seconds and factor * self.least_seconds
        return self._replace(seconds=self.seconds and factor * self.seconds, least_seconds=least_seconds)


def extraction_work(dataset: Dataset, setting: FeatureSetting, *, thorough: bool) -> list[Work]:
    """The work of computing a setting's rows. Unless it is `thorough`, it loads no model to time it."""
    embedding = setting.embedding
    if embedding is None:
        if not setting.image_shape:
            return []
        return [Work("features.resize", len(dataset.y), extraction_seconds(dataset, setting))]
    untimed = [Work("features.network", 1, None, f"the features of {embedding.model.name}")]
    if setting.backbone_rows:
        backbone = setting.backbone_rows.backbone
        if not backbone.from_activations:
            return []
        if embedding.gpus:
            return untimed
        seconds = replace(backbone, from_activations=False).cost("head", 0).predicting_seconds
        return [Work("features.resize", len(dataset.y), seconds)]
    if not len(missing := embedding.missing_rows()):
        return []
    if embedding.gpus or not thorough:
        return untimed
    return [Work("features.network", len(missing), embedding.seconds_per_row(missing))]


class _Timing(NamedTuple):
    """A run takes `seconds`, and `per_update` more for each update that its adapter counts."""

    seconds: float
    per_update: float = 0.0


class RunShape(NamedTuple):
    """The size of a whole run, and how it is scored."""

    n_train: int
    n_test: int
    n_steps: int
    every: int | str = "step"
    is_stream: bool = False
    tests_before_learning: bool = False
    fresh_pca_share: float = 1.0  # of its fits of PCA. Earlier runs have made the others


class Stopwatch:
    """Times work on one feature setting. Unless it is `thorough`, it takes a moment, and runs no code of the user's."""

    def __init__(self, dataset: Dataset, rows: Ints, setting: FeatureSetting, *, thorough: bool) -> None:
        self._dataset = dataset
        self._thorough = thorough
        self._enough_seconds = 0.3 if thorough else 0.02
        self._most_test_values = 2**21 if thorough else 2**19
        most_rows = max(4 * len(dataset.classes), 2 * _FEWEST_ROWS, _MOST_VALUES // max(1, setting.n_extracted))
        self._rows = np.random.default_rng(0).permutation(rows)[:most_rows]
        self._setting = setting
        self._data: TrainingData | None = None
        self._timed: dict[object, _Timing | None] = {}
        self._spare_seconds = 3.0 if thorough else 0.2  # for timing a learner's further settings

    def run_seconds(self, learner: Learner, shape: RunShape) -> float | None:
        """Each setting is timed while there is time to spare. After that, its learner's first one stands for it."""
        size = RunSize(shape.n_train, shape.n_test, shape.n_steps, len(self._dataset.classes))
        if rows := self._setting.backbone_rows:  # even a short run would take minutes
            return None if learner.builder.on_gpu else backbone_seconds(learner, rows.backbone, size)
        own = learner.key, learner.adapter, shape
        first = learner.family, learner.adapter, shape
        if first not in self._timed:
            self._timed[first] = self._timed[own] = self._try_timing(learner, shape)
        elif own not in self._timed and self._timed[first] and self._spare_seconds > 0:
            start = time.perf_counter()
            self._timed[own] = self._try_timing(learner, shape)
            self._spare_seconds -= time.perf_counter() - start
        timing = self._timed.get(own, self._timed[first])
        if timing is None:
            return None
        n_updates = learner.adapter.count_updates(learner, size)
        return _SECONDS_AROUND_A_RUN + timing.seconds + timing.per_update * n_updates

    def settings_seconds(self, learner: Learner, shape: RunShape) -> list[float] | None:
        """The time of a run with each setting that tuning may choose."""
        seconds = [self.run_seconds(each, shape) for each in reversed(learner.possible)]
        return None if None in seconds else cast(list[float], seconds)

    def trial_work(self, key: str, count: int, learner: Learner, shape: RunShape, config_key: str) -> Work:
        """The work of a configuration's trials, with the slowest setting that tuning may choose."""
        seconds = self.settings_seconds(learner, shape)
        if seconds is None:
            return Work(key, count, None, learner.family, config_key)
        return Work(key, count, max(seconds), learner.family, config_key, min(seconds))

    def tuning_work(self, count: int, learner: Learner, shape: RunShape) -> Work:
        seconds = self.settings_seconds(learner, shape)
        return Work("learners.tune", count, statistics.fmean(seconds) if seconds else None, learner.family)

    def neighbour_seconds(self, n_rows: int, k: int, metric: str) -> float:
        """The time of a whole neighbour table."""
        sample = self._sample()
        points = Points("", np.nan_to_num(sample.X_train), sample.y_train, None, sample.n_classes, metric)
        n_sampled = len(sample.y_train)
        n_asked = min(n_sampled, max(16, 2_000_000 // n_sampled))
        points.neighbours(k, 0, 1)  # compiles
        setting_up = _seconds_of(partial(points.neighbours, k, 0, 1))
        seconds = _seconds_of(partial(points.neighbours, k, 0, n_asked))
        return max(seconds - setting_up, seconds / 10) * n_rows**2 / (n_asked * n_sampled)

    def _try_timing(self, learner: Learner, shape: RunShape) -> _Timing | None:
        if learner.has_own_data or learner.builder.on_gpu:
            return None
        if not (self._thorough or learner.is_built_in):
            return None
        try:
            with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
                warm_up(learner, fits_features=bool(self._sample().fitting))
                briefly = learner.adapter.with_updates(learner, 1)
                return _Timing(self._scored_run_seconds(briefly, shape), self._update_seconds(learner, shape))
        except (Exception, SystemExit, TimeLimitExceeded):  # if it fails, its trials will say why
            log.debug("%s could not be timed.", learner.name, exc_info=True)
            return None

    def _update_seconds(self, learner: Learner, shape: RunShape) -> float:
        """The updates of a short run grow until they take long enough."""
        adapter = learner.adapter
        n_steps = min(shape.n_steps, _STEPS_OF_A_SHORT_RUN)
        n_rows = min(len(self._rows), n_steps * (learner.batch_size or _FEWEST_ROWS))
        if not adapter.count_updates(learner, RunSize(n_rows, 0, n_steps, len(self._dataset.classes))):
            return 0.0
        width = self._width(learner)
        short = shape._replace(n_steps=n_steps, every="step", tests_before_learning=False)
        base = self._start_seconds(adapter.with_updates(learner, 1), short, n_rows * width, width)
        count = 1
        extra = 0.0
        while extra < self._enough_seconds / 2 and count < _MOST_UPDATES:
            count *= _GROWTH
            extra = self._start_seconds(adapter.with_updates(learner, count), short, n_rows * width, width) - base
        return max(0.0, extra) / (width * n_steps * (count - 1))

    def _width(self, learner: Learner) -> int:
        return min(learner.adapter.width(learner, self._sample()), _MOST_RUNS)

    def _scored_run_seconds(self, learner: Learner, shape: RunShape) -> float:
        """Many test rows are not all scored. Their time follows from that of a few, and of fewer still."""
        n_timed = max(_FEWEST_ROWS, self._most_test_values // max(1, self._setting.n_extracted)) * self._width(learner)
        if shape.n_test <= 2 * n_timed:
            return self._whole_run_seconds(learner, shape, shape.n_test)
        n_fewer = n_timed // 8
        fewer_seconds, seconds = (self._whole_run_seconds(learner, shape, n_test) for n_test in (n_fewer, n_timed))
        return seconds + max(0.0, seconds - fewer_seconds) * (shape.n_test - n_timed) / (n_timed - n_fewer)

    def _whole_run_seconds(self, learner: Learner, shape: RunShape, n_test: int) -> float:
        """Runs grow until one takes long enough. The time of the whole follows from the last two."""
        most = min(shape.n_train, len(self._rows))
        n_rows = min(max(_FEWEST_ROWS, 2 * len(self._dataset.classes), 20 * shape.n_steps), max(1, most // _GROWTH))
        self._start_seconds(learner, shape, n_rows, n_test)  # compiles and imports
        seconds = self._start_seconds(learner, shape, n_rows, n_test)
        while True:
            fewer_rows, fewer_seconds = n_rows, seconds
            n_rows = most if n_rows * _GROWTH * 1.5 > most else n_rows * _GROWTH
            seconds = self._start_seconds(learner, shape, n_rows, n_test)
            if n_rows == most or seconds - fewer_seconds > self._enough_seconds:
                break
        power = 1.0
        if not learner.adapter.is_linear_in_time and fewer_seconds and seconds:
            power = min(2.0, max(1.0, math.log(seconds / fewer_seconds, n_rows / fewer_rows)))
        slope = max(0.0, seconds - fewer_seconds) / (n_rows**power - fewer_rows**power)
        return seconds + slope * (shape.n_train**power - n_rows**power)

    def _start_seconds(self, learner: Learner, shape: RunShape, n_rows: int, n_test: int) -> float:
        """The time of a run with all its steps, and only so many training and test rows.

        Where runs train in lockstep, a group of them shares that work.
        """
        sample = self._sample()
        width = self._width(learner)
        n_rows = math.ceil(n_rows / width)
        X, y = sample.X_train, sample.y_train
        test = np.arange(math.ceil(n_test / width)) % len(y)
        X_test = X[test] if len(test) * X.shape[1] <= _MOST_VALUES else cast(Floats, CompactRows(X, test, 1.0))
        data = replace(sample, X_train=X[:n_rows], y_train=y[:n_rows], X_test=X_test, y_test=y[test])
        data.gram_fits = data.keeps_gram(shape.n_train, shape.n_test)  # so that it is scored as the whole would be
        step_ends = np.unique(np.linspace(0, n_rows, shape.n_steps + 1)[1:].round().clip(1).astype(np.int64))
        run = Run(
            TrainingSequence(np.arange(n_rows), step_ends),
            seed=0,
            every=shape.every,
            is_stream=shape.is_stream,
            tests_before_learning=shape.tests_before_learning,
            is_trial=False,
        )
        train_all = partial(train, learner, data, [run] * width)
        if learner.blueprint and not sample.fitting:  # the first run computes what all trials share
            train_all()
        with limited_time(None if learner.is_built_in else _MOST_SECONDS_OF_USERS_CODE, own_process=False):
            seconds = _seconds_of(train_all)
            if shape.fresh_pca_share == 1 or not (sample.fitting and sample.fitting.n_components):
                return seconds
            with_cached_pca = _seconds_of(train_all)
        return with_cached_pca + shape.fresh_pca_share * (seconds - with_cached_pca)

    def _sample(self) -> TrainingData:
        """Features that take long to compute are not at hand. Overlapping clouds of their width then stand in."""
        if self._data is None:
            dataset, setting, rows = self._dataset, self._setting.frozen or self._setting, self._rows
            y = dataset.y
            if setting.computes_features:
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
