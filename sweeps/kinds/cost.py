"""What a sweep's pending work will take, by timing a little of it."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from io import StringIO

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.data import Dataset
from sweeps.features.extraction import extraction_seconds, plain_features
from sweeps.features.setting import FeatureSetting
from sweeps.orders.neighbours import Points
from sweeps.training.learner import Learner
from sweeps.training.pace import Pace, Size, Timer

log = logging.getLogger(__name__)
_MOST_VALUES = 2**22  # of the sample that is timed
_WIDEST_PCA = 1000
_TIMED_OF_A_GRID = 3
_NEIGHBOUR_ROWS = 1500
# Processor seconds of work that is too quick to be worth timing.
SECONDS_PER_TRIAL = 1e-3
SECONDS_PER_STORED_ROW = 4e-7
_SECONDS_PER_VALUE = 1e-8
_SECONDS_PER_PRODUCT = 5e-11


@dataclass
class Cost:
    """Processor seconds, by the key of the spec that would shorten them."""

    seconds: Counter[str] = field(default_factory=Counter)
    of_trial: dict[str, float] = field(default_factory=dict)  # by a configuration's key
    untimed: dict[str, None] = field(default_factory=dict)  # the names of what is only guessed at
    n_items: int = 0  # that can run side by side
    longest: float = 0.0  # of those

    @property
    def total(self) -> float:
        return sum(self.seconds.values())

    def add(self, key: str, seconds: float, n_items: int = 1) -> None:
        """So many items of `seconds` each."""
        self.seconds[key] += seconds * n_items  # type: ignore[assignment]
        self.n_items, self.longest = self.n_items + n_items, max(self.longest, seconds)


class Costing:
    """Fills a `Cost`. Unless it is `thorough`, it is over in a moment, and runs no code of the user's."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Ints,
        settings: Sequence[FeatureSetting],
        learners: Sequence[Learner],
        thorough: bool,
    ) -> None:
        self.cost = Cost()
        self._dataset, self._settings, self._learners, self._thorough = dataset, settings, learners, thorough
        self._rows = np.random.default_rng(0).permutation(rows)
        self._timer: tuple[int, Timer] | None = None
        self._paces: dict[object, Pace] = {}
        self._extracted: set[str] = set()

    def pace(self, position: int, setting: int, size: Size) -> Pace:
        """Of a learner on a feature setting. In a large grid, it is that of a point nearby."""
        family = [each for each in self._learners if each.family == self._learners[position].family]
        place, n_timed = family.index(self._learners[position]), min(len(family), _TIMED_OF_A_GRID)
        learner = family[(2 * (place * n_timed // len(family)) + 1) * len(family) // (2 * n_timed)]
        if (key := (learner.key, size)) not in self._paces:
            if (pace := self._timed(learner, setting, size)) is None:
                self.cost.untimed[learner.family] = None
            self._paces[key] = pace or size.guessed_pace()
        return self._paces[key]

    def _timed(self, learner: Learner, setting: int, size: Size) -> Pace | None:
        can = learner.capabilities
        if can.own_training or can.on_gpu or not (self._thorough or learner.is_built_in):
            return None
        try:
            with redirect_stdout(StringIO()):
                return self._timer_on(setting).pace(learner, size)
        except (Exception, SystemExit):  # its trials will say why
            log.debug("%s could not be timed.", learner.name, exc_info=True)
            return None

    def add_features(self, position: int) -> None:
        """Computing a setting's features, unless an earlier setting has."""
        setting = self._settings[position]
        if setting.extraction in self._extracted:
            return
        self._extracted.add(setting.extraction)
        if setting.embedding:
            self.cost.untimed[f"the features of {setting.embedding.model.name}"] = None
        elif setting.image_shape:
            self.cost.add("features.resize", extraction_seconds(self._dataset, setting), len(self._dataset.y))

    def fitting_seconds(self, position: int, n_rows: int) -> float:
        """Of scaling and PCA."""
        width, has_pca = self._settings[position].n_extracted, "pca" in self._settings[position].steps
        products = width * min(width, n_rows) * (n_rows + 5 * min(width, n_rows)) * has_pca
        return _SECONDS_PER_VALUE * n_rows * width + _SECONDS_PER_PRODUCT * products

    def neighbour_seconds(self, position: int, n_rows: int, k: int, metric: str) -> float:
        """Of a neighbour table."""
        timer = self._timer_on(position)
        points = Points("", timer.X, timer.y, None, timer.n_classes, metric)
        n_asked = min(len(timer.y), max(16, _NEIGHBOUR_ROWS**2 // len(timer.y)))
        points.neighbours(k, 0, 1)  # compiles
        setting_up, seconds = (_seconds_of(partial(points.neighbours, k, 0, stop)) for stop in (1, n_asked))
        return max(seconds - setting_up, seconds / 10) * n_rows**2 / (n_asked * len(timer.y))

    def _timer_on(self, position: int) -> Timer:
        if self._timer is None or self._timer[0] != position:
            setting, dataset = self._settings[position], self._dataset
            rows = self._rows[: max(4 * len(dataset.classes), _MOST_VALUES // setting.n_extracted, 200)]
            X, shape = self._sample(setting, rows), setting.shape_of_row(dataset)
            self._timer = (
                position,
                Timer(X, dataset.y[rows], len(dataset.classes), shape, 0.3 if self._thorough else 0.02),
            )
        return self._timer[1]

    def _sample(self, setting: FeatureSetting, rows: Ints) -> Floats:
        """The rows' features where they are at hand, and else overlapping clouds in their place."""
        n_components = setting.steps.get("pca", 0)
        is_quick = not n_components or (setting.n_extracted <= _WIDEST_PCA and n_components <= len(rows))
        if is_quick and not (setting.embedding or setting.image_shape):
            return plain_features(self._dataset, setting).fit_transform(rows, rows[:0])[0]
        random, width = np.random.default_rng(0), setting.n_features
        centres = random.normal(scale=3 / np.sqrt(width), size=(len(self._dataset.classes), width))
        return centres[self._dataset.y[rows]] + random.normal(size=(len(rows), width))


def _seconds_of(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return time.thread_time() - start
