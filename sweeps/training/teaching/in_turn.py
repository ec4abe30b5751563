"""The usual teacher, which takes its runs one after the other."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.curves import ScoredStream
from sweeps.common.arrays import Ints
from sweeps.common.logbook import recording
from sweeps.training.learner import Learner, Teacher
from sweeps.training.runs import Answers, Run, TrainingData, scoring_points
from sweeps.training.teaching.early_stop import shortened
from sweeps.training.teaching.lesson import Lesson
from sweeps.training.teaching.replay import ReplayStream

TIMED_STRETCHES = 20


class InTurn(Teacher):
    """A subclass says how one estimator learns and predicts, in a `Lesson`."""

    def begin(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> Lesson:
        raise NotImplementedError

    def teach(self, learner: Learner, data: TrainingData, runs: Sequence[Run]) -> list[Answers]:
        return [self._teach_one(learner, data, run) for run in runs]

    def _teach_one(self, learner: Learner, data: TrainingData, run: Run) -> Answers:
        with recording() as logged, learner.built(run) as estimator:
            lesson = self.begin(learner, estimator, data, run)
            labels = data.rows.y_train
            stream = ReplayStream(lesson, labels, learner.replay, run.seed) if learner.replay else lesson
            if run.early_stop_patience:
                return Answers(shortened(stream, lesson, run, labels))
            answers = _follow(
                lesson, stream, run, scoring_points(run.sequence.step_ends, run.every, learner.batch_size)
            )
            [answers.logbook] = logged.logbooks
            if run.keeps_model:
                answers.model = lesson.taught_model()
            return answers


def _follow(lesson: Lesson, stream: ScoredStream, run: Run, points: Ints) -> Answers:
    """Teach the sequence in stretches. Each is timed, ends at a score, and lies within one step."""
    rows, step_ends = run.sequence.rows, run.sequence.step_ends
    answers = Answers(run.sequence, points, timed_points=_timed_points(lesson, points, step_ends))
    if run.tests_before_learning:
        stream = _TestingFirst(stream, lesson, answers.wrong_before_learning)
    hits, class_hits = [], []
    taught = 0
    for step_end in step_ends.tolist():
        lesson.begin_step(rows[taught:step_end])
        for end in _between(answers.timed_points, taught, step_end).tolist():
            start_time = time.perf_counter()
            stops = _between(points, taught, end) - taught
            if end == step_end:
                by_class = stream.advance(rows[taught:end], stops[:-1])
                answers.at_step_ends.append(lesson.test_answers().astype(np.int16))
                by_class = np.vstack([by_class, lesson.count_hits(answers.at_step_ends[-1])])
            else:
                by_class = stream.advance(rows[taught:end], stops)
            answers.seconds_per_row.append((time.perf_counter() - start_time) / (end - taught))
            hits.append(by_class.sum(axis=1))
            taught = end
        class_hits.append(by_class[-1].copy())
        if run.keeps_class_scores:
            lesson.refuse_misplaced_scores(answers.at_step_ends[-1])
    if run.keeps_class_scores:
        answers.class_scores = lesson.test_scores()
    answers.hits = np.concatenate(hits)
    answers.class_hits = np.array(class_hits)
    answers.times_right = lesson.times_right()
    answers.member_hits = lesson.member_hits
    return answers


def _timed_points(lesson: Lesson, points: Ints, step_ends: Ints) -> Ints:
    if len(points) == len(step_ends):
        return step_ends
    even_marks = np.linspace(0, points[-1], TIMED_STRETCHES + 1)[1:]
    timed = points[np.searchsorted(points, even_marks)]
    # An interruption costs least where the features are refreshed anyway.
    pauses = np.append(lesson.last_before_refresh(points), points[-1])
    nearest = pauses[np.abs(pauses - timed[:, None]).argmin(axis=1)]
    is_near = np.abs(nearest - timed) <= even_marks[0]
    return np.union1d(np.where(is_near, nearest, timed), step_ends)


def _between(counts: Ints, after: int, last: int) -> Ints:
    start, stop = counts.searchsorted((after, last), side="right")
    return counts[start:stop]


class _TestingFirst:
    """Predicts the rows up to each stop, and those after the last, before it teaches them."""

    def __init__(self, stream: ScoredStream, lesson: Lesson, wrong: list[np.ndarray]) -> None:
        self._stream = stream
        self._lesson = lesson
        self._wrong = wrong

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        hits = []
        start = 0
        for stop in stops.tolist():
            hits.append(self._test_and_teach(rows[start:stop], np.array([stop - start])))
            start = stop
        if start < len(rows):
            hits.append(self._test_and_teach(rows[start:], stops[:0]))
        return np.concatenate(hits)

    def _test_and_teach(self, rows: Ints, stops: Ints) -> Ints:
        if self._lesson.has_begun:
            self._wrong.append(self._lesson.is_wrong(rows))
        return self._stream.advance(rows, stops)
