"""The four linear learners, whose models and scores are compiled."""

import copy
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from learners.arrays import blocks_of
from learners.curves import ResumedStream, tuned_stream
from learners.model import BLOCK_ROWS, Blueprint, Model, blueprint_of, check_magnitude
from learners.models.mapping import mapped
from learners.models.softmax import SoftmaxModel
from learners.subsets import is_order_free
from sweeps.common.arrays import Floats, Ints
from sweeps.features.fitting.so_far import RawUnits
from sweeps.features.fitting.transform import Transform
from sweeps.training.adapters.run_features import RunFeatures
from sweeps.training.adapters.single_run import SingleRunAdapter, in_columns
from sweeps.training.learner import Adapter, Learner
from sweeps.training.runs import Run, RunResult, TrainedModel, TrainingData, scoring_points


class LinearAdapter(SingleRunAdapter):
    """Its estimator is a blueprint. The model is driven without the checks that an estimator makes at every call."""

    _estimator: Blueprint
    _model: Model

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return blueprint_of(estimator) is not None

    @classmethod
    def start(cls, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> Adapter:
        if data.fitting is None:
            return _OnFixedFeatures(learner, estimator, data, runs)
        if is_order_free(estimator):
            return _InRawUnits(learner, estimator, data, runs)
        return _OnFeaturesSoFar(learner, estimator, data, runs)

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        super().__init__(learner, estimator, data, runs)
        run = self._run
        sequence = run.sequence
        n_scores = len(scoring_points(sequence.step_ends, run.every, learner.batch_size))
        self._rows_per_score = learner.rows_per_sample * (
            1 if run.early_stop_patience else len(sequence.rows) / n_scores
        )
        scores_within_steps = bool(run.early_stop_patience) or n_scores > len(sequence.step_ends)
        self.counts_hits = bool(len(data.y_test)) and scores_within_steps
        self._times_right_by_class = np.zeros(len(data.y_test), np.int64)  # as the streams sort the test rows
        self._model = estimator.build(data.n_classes, data.n_features)
        is_row_by_row = run.tests_before_learning and run.every == 1 and not learner.replay
        has_pca = bool(data.fitting and data.fitting.n_components)
        self.tests_itself = is_row_by_row and isinstance(self._model, SoftmaxModel) and not has_pca

    def add_to(self, results: Sequence[RunResult]) -> None:
        super().add_to(results)
        if self.tests_itself:
            results[0].wrong_before_learning = self._wrong_before_learning()
        if self.counts_hits:
            results[0].times_right[self._data.test_rows_by_class] += self._times_right_by_class

    def _wrong_before_learning(self) -> list[np.ndarray]:
        """From a pass of its own, in which each row is learnt and the next one then predicted."""
        data, rows = self._data, self._run.sequence.rows
        model = self._estimator.build(data.n_classes, data.n_features)
        features = RunFeatures(data, self._run, rows_per_sample=2)  # so that of each pair, it counts the first alone
        pairs = np.column_stack([rows[:-1], rows[1:]])
        is_wrong = []
        for start in range(0, len(pairs), BLOCK_ROWS):
            block = pairs[start : start + BLOCK_ROWS]
            X = features.one_by_one(block.ravel())
            answers = model.learn_and_answer(X[::2].copy(), data.y_train[block[:, 0]], X[1::2].copy())
            is_wrong.append(answers != data.y_train[block[:, 1]])
        return is_wrong

    def _predict(self, X: Floats) -> Ints:
        rule = self._model.rule()
        return rule.classes[rule.scores(X).argmax(axis=1)]

    def _class_scores(self, X: Floats) -> Floats:
        rule = self._model.rule()
        return in_columns(rule.scores(X), rule.classes, self._taught)

    def _trained_model(self) -> TrainedModel:
        estimator = copy.deepcopy(self._learner.builder.prototype).go_on_from(self._model)
        return TrainedModel(estimator, self._features.present(), estimator.predict)


class _OnFixedFeatures(LinearAdapter):
    """All runs on the data share the products of its training and test rows."""

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        super().__init__(learner, estimator, data, runs)
        if self.counts_hits:
            stream: Any = tuned_stream(estimator, data, self._rows_per_score)
            self._stream = stream
            self._model = stream.model
            self._times_right_by_class = stream.times_right

    def learn(self, rows: Sequence[Ints]) -> None:
        self._count_in(rows[0])
        self._model.learn(self._data.X_train, self._data.y_train, rows[0])

    def learn_and_count(self, rows: Ints, stops: Ints) -> Ints:
        self._count_in(rows)
        return self._stream.advance(rows, stops).sum(axis=1)


class _OnFeaturesSoFar(LinearAdapter):
    """Scores are updated row by row for as long as the test rows' features stay the same."""

    _stream: ResumedStream | None = None
    _scored_with: Transform | None = None  # what gives the stream its test rows

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        super().__init__(learner, estimator, data, runs)
        assert data.fitting is not None
        assert self._features.so_far is not None
        self._so_far = self._features.so_far
        self._rows_per_part = 4 * BLOCK_ROWS * learner.rows_per_sample
        self._is_scaled = data.fitting.scale != "none"
        if not self._is_scaled:
            for block in blocks_of(*data.X_train.shape):
                check_magnitude(np.nan_to_num(data.X_train[block]))

    def _predict(self, X: Floats) -> Ints:
        if not self._is_scaled:
            return super()._predict(X)
        rule = self._model.rule()
        scores = X @ rule.weights.T  # scaled rows lie near zero, so they need no centring
        scores += rule.offsets - rule.weights @ rule.centre
        return rule.classes[scores.argmax(axis=1)]

    def learn_and_count(self, rows: Ints, stops: Ints) -> Ints:
        if not len(stops):
            self.learn([rows])
            return stops
        hits = []
        start = 0
        for first, last in pairwise(sorted({0, *self._features.refreshes_among(stops), len(stops)})):
            end = int(stops[last - 1]) if last < len(stops) else len(rows)
            self._count_in(rows[start:end])
            hits.append(self._advance_on_one_scale(rows[start:end], stops[first:last] - start))
            start = end
        return np.concatenate(hits).sum(axis=1)

    def _advance_on_one_scale(self, rows: Ints, stops: Ints) -> Ints:
        """The test rows' features may change at the first stop, and at no other."""
        before_first_stop = self._features.one_by_one(rows[: stops[0]])
        stream = self._present_stream()
        X = np.concatenate([before_first_stop, self._features.one_by_one(rows[stops[0] :])])
        return stream.advance(X, self._data.y_train[rows], stops)

    def _present_stream(self) -> ResumedStream:
        transform = self._so_far.for_scores()
        if self._stream is None or transform is not self._scored_with:
            products = partial(self._data.unfitted_test_rows.products, transform)
            model = self._converted(transform)
            self._stream = ResumedStream(model, self._data, products, self._rows_per_score, self._times_right_by_class)
            self._scored_with = transform
        return self._stream

    def _converted(self, transform: Transform) -> Model:
        """The model for test rows with these features."""
        return self._model

    def learn(self, rows: Sequence[Ints]) -> None:
        self._count_in(rows[0])
        self._stream = None
        for part in self._parts(rows[0]):
            X = self._features.one_by_one(part)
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

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        super().__init__(learner, estimator, data, runs)
        assert data.fitting is not None
        self._units = RawUnits(data.fitting)
        self._raw_model = estimator.build(data.n_classes, self._units.width)

    def _advance_on_one_scale(self, rows: Ints, stops: Ints) -> Ints:
        self._features.note(rows[: stops[0]])
        stream = self._present_stream()
        X = self._so_far.for_scores()(self._data.X_train[rows])
        self._features.note(rows[stops[0] :])
        self._learn_raw(rows)
        return stream.advance(X, self._data.y_train[rows], stops)

    def learn(self, rows: Sequence[Ints]) -> None:
        [own] = rows
        self._count_in(own)
        self._stream = None
        self._features.note(own)
        self._learn_raw(own)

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

    def _trained_model(self) -> TrainedModel:
        self._model = self._converted(self._so_far.present())
        return super()._trained_model()

    def _converted(self, transform: Transform) -> Model:
        linear = partial(self._units.linear_part, transform)
        offset = self._units.offset(transform)
        return mapped(self._estimator, self._raw_model, linear, offset, self._so_far.variance(transform))
