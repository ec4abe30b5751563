"""The four linear learners, whose models and scores are compiled."""

import copy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from learners.arrays import blocks_of
from learners.curves import ResumedStream, tuned_stream
from learners.model import BLOCK_ROWS, Blueprint, Model, blueprint_of, check_magnitude
from learners.models.mapping import mapped
from learners.subsets import is_order_free
from sweeps.common.arrays import Floats, Ints
from sweeps.features.fitting.so_far import RawUnits
from sweeps.features.fitting.transform import Transform
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TaughtModel, TrainingData, scoring_points
from sweeps.training.teaching.in_turn import InTurn
from sweeps.training.teaching.lesson import Lesson
from sweeps.training.teaching.outputs import in_columns


class ByKernels(InTurn):
    def suits(self, estimator: Any) -> bool:
        return blueprint_of(estimator) is not None

    def begin(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> Lesson:
        if data.fitting is None:
            return _OnFixedFeatures(learner, estimator, data, run)
        if is_order_free(estimator):
            return _InRawUnits(learner, estimator, data, run)
        return _OnFeaturesSoFar(learner, estimator, data, run)


class _LinearLesson(Lesson):
    """Its estimator is a blueprint. The model is driven without the checks that an estimator makes at every call."""

    _estimator: Blueprint
    _model: Model

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> None:
        super().__init__(learner, estimator, data, run)
        self._builder = learner.builder
        sequence = run.sequence
        n_scores = len(scoring_points(sequence.step_ends, run.every, learner.batch_size))
        self._rows_per_score = learner.rows_per_sample * (
            1 if run.early_stop_patience else len(sequence.rows) / n_scores
        )
        scores_within_steps = bool(run.early_stop_patience) or n_scores > len(sequence.step_ends)
        self._counts_hits = bool(len(data.rows.y_test)) and scores_within_steps
        self._times_right_by_class = np.zeros(len(data.rows.y_test), np.int64)  # as the streams sort the test rows
        width = data.fitting.n_features if data.fitting else data.rows.X_train.shape[1]
        self._model = estimator.build(data.rows.n_classes, width)

    def times_right(self) -> Ints:
        times = super().times_right()
        if self._counts_hits:
            times[self._data.test_rows_by_class] += self._times_right_by_class
        return times

    def _predict(self, X: Floats) -> Ints:
        rule = self._model.rule()
        return rule.classes[rule.scores(X).argmax(axis=1)]

    def _class_scores(self, X: Floats) -> Floats:
        rule = self._model.rule()
        return in_columns(rule.scores(X), rule.classes, self._taught)

    def taught_model(self) -> TaughtModel:
        estimator = copy.deepcopy(self._builder.prototype).go_on_from(self._model)
        return TaughtModel(estimator, self._feed.present(), estimator.predict)


class _OnFixedFeatures(_LinearLesson):
    """All runs on the data share the products of its training and test rows."""

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> None:
        super().__init__(learner, estimator, data, run)
        self._stream: Any = None
        if self._counts_hits:
            self._stream = tuned_stream(estimator, data.rows, self._rows_per_score)
            self._model = self._stream.model
            self._times_right_by_class = self._stream.times_right

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        if self._stream is None:
            return super().advance(rows, stops)
        self._count_in(rows)
        return self._stream.advance(rows, stops)

    def _learn(self, rows: Ints) -> None:
        self._model.learn(self._data.X_train, self._data.y_train, rows)


class _OnFeaturesSoFar(_LinearLesson):
    """Scores are updated row by row for as long as the test rows' features stay the same."""

    _stream: ResumedStream | None = None
    _scored_with: Transform | None = None  # what gives the stream its test rows

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> None:
        super().__init__(learner, estimator, data, run)
        assert data.fitting is not None
        assert self._feed.so_far is not None
        self._so_far = self._feed.so_far
        self._shared = data
        self._rows_per_part = 4 * BLOCK_ROWS * learner.rows_per_sample
        self._is_scaled = data.fitting.scale != "none"
        if not self._is_scaled:
            for block in blocks_of(*data.rows.X_train.shape):
                check_magnitude(np.nan_to_num(data.rows.X_train[block]))

    def _predict(self, X: Floats) -> Ints:
        if not self._is_scaled:
            return super()._predict(X)
        rule = self._model.rule()
        scores = X @ rule.weights.T  # scaled rows lie near zero, so they need no centring
        scores += rule.offsets - rule.weights @ rule.centre
        return rule.classes[scores.argmax(axis=1)]

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        if not (self._counts_hits and len(stops)):
            return super().advance(rows, stops)
        hits = []
        start = 0
        for first, last in pairwise(sorted({0, *self._feed.refreshes_among(stops), len(stops)})):
            end = int(stops[last - 1]) if last < len(stops) else len(rows)
            self._count_in(rows[start:end])
            hits.append(self._advance_on_one_scale(rows[start:end], stops[first:last] - start))
            start = end
        return np.concatenate(hits)

    def _advance_on_one_scale(self, rows: Ints, stops: Ints) -> Ints:
        """The test rows' features may change at the first stop, and at no other."""
        before_first_stop = self._feed.one_by_one(rows[: stops[0]])
        stream = self._present_stream()
        X = np.concatenate([before_first_stop, self._feed.one_by_one(rows[stops[0] :])])
        return stream.advance(X, self._data.y_train[rows], stops)

    def _present_stream(self) -> ResumedStream:
        transform = self._so_far.for_scores()
        if self._stream is None or transform is not self._scored_with:
            products = partial(self._shared.unfitted_test_rows.products, transform)
            model = self._converted(transform)
            self._stream = ResumedStream(model, self._data, products, self._rows_per_score, self._times_right_by_class)
            self._scored_with = transform
        return self._stream

    def _converted(self, transform: Transform) -> Model:
        """The model for test rows with these features."""
        return self._model

    def _learn(self, rows: Ints) -> None:
        self._stream = None
        for part in self._parts(rows):
            X = self._feed.one_by_one(part)
            codes = self._data.y_train[part]
            for start in range(0, len(part), BLOCK_ROWS):
                self._model.learn_block(X[start : start + BLOCK_ROWS], codes[start : start + BLOCK_ROWS])

    def _parts(self, rows: Ints) -> list[Ints]:
        """A large step is not converted at once. Each part holds whole blocks, and no replayed row is cut off."""
        return [rows[start : start + self._rows_per_part] for start in range(0, len(rows), self._rows_per_part)]


class _InRawUnits(_OnFeaturesSoFar):
    """An order-free learner keeps its sums in the data's own units, and converts them when it predicts.

    Its model is so always the one that it would have learnt on the present features, whatever the order was.
    """

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> None:
        super().__init__(learner, estimator, data, run)
        assert data.fitting is not None
        self._units = RawUnits(data.fitting)
        self._raw_model = estimator.build(data.rows.n_classes, self._units.width)

    def _advance_on_one_scale(self, rows: Ints, stops: Ints) -> Ints:
        self._feed.note(rows[: stops[0]])
        stream = self._present_stream()
        X = self._so_far.for_scores()(self._data.X_train[rows])
        self._feed.note(rows[stops[0] :])
        self._learn_raw(rows)
        return stream.advance(X, self._data.y_train[rows], stops)

    def _learn(self, rows: Ints) -> None:
        self._stream = None
        self._feed.note(rows)
        self._learn_raw(rows)

    def _learn_raw(self, rows: Ints) -> None:
        for part in self._parts(rows):
            raw = self._units.of(self._data.X_train[part])
            self._raw_model.learn(raw, self._data.y_train[part], np.arange(len(part)))

    def _test_rows(self) -> Floats:
        self._model = self._converted(self._so_far.for_scores())
        return super()._test_rows()

    def _preview(self, rows: Ints) -> Floats:
        self._model = self._converted(self._so_far.present())
        return super()._preview(rows)

    def taught_model(self) -> TaughtModel:
        self._model = self._converted(self._so_far.present())
        return super().taught_model()

    def _converted(self, transform: Transform) -> Model:
        linear = partial(self._units.linear_part, transform)
        offset = self._units.offset(transform)
        return mapped(self._estimator, self._raw_model, linear, offset, self._so_far.variance(transform))
