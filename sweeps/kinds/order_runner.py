"""What a worker holds for the trials of one feature setting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from learners.curves import ScoredStream, Workload
from sweeps.common.identity import learner_seed
from sweeps.store.trial import Trial
from sweeps.training.learner import Model
from sweeps.training.scoring import Scores, teach
from sweeps.training.sequence import Ints, Lesson, by_margin, scoring_points, shuffled_rows
from sweeps.training.streams import open_stream


@dataclass
class CurveRunner:
    X_train: NDArray[np.float64]
    y_train: Ints
    X_test: NDArray[np.float64]
    y_test: Ints
    classes: Sequence[str]
    models: Sequence[Model]
    seed: int
    every: int | str
    margins: NDArray[np.float64] | None = None
    _warm: set[int] = field(default_factory=set)

    @cached_property
    def data(self) -> Workload:
        return Workload(self.X_train, self.y_train, self.X_test, self.y_test, len(self.classes))

    def warm_up(self, trial: Trial) -> None:
        if trial.config.model not in self._warm and self.models[trial.config.model].way == "tuned":
            self._warm.add(trial.config.model)
            rows = np.unique(self.y_train, return_index=True)[1][:3]
            gap = len(self.y_train) if isinstance(self.every, str) else self.every
            self.stream(trial, self.data, gap).advance(rows, np.arange(1, len(rows) + 1))

    def rows(self, order_number: int, rule: str) -> Ints:
        """All training rows, shuffled, and then sorted by margin if the rule asks for that."""
        rows = shuffled_rows(len(self.y_train), self.seed, order_number)
        if "first" not in rule:
            return rows
        assert self.margins is not None
        return by_margin(rows, self.y_train, self.margins, rule)

    def stream(self, trial: Trial, data: Workload, samples_per_score: float) -> ScoredStream:
        model, seed = self.models[trial.config.model], learner_seed(self.seed, trial.repeat)
        return open_stream(model, model.build(seed), data, seed=seed, samples_per_score=samples_per_score)

    def score(self, trial: Trial, lesson: Lesson, every: int | str) -> Scores:
        points = scoring_points(lesson.step_ends, every, self.models[trial.config.model].batch_size)
        return teach(self.stream(trial, self.data, len(lesson.rows) / len(points)), lesson, points)
