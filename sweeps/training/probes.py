"""Scores that need a learner's single answers, and not only their count: by domain, by task, and test-then-train."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from learners.curves import Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.common.metrics import TaskMatrix, TrialScores
from sweeps.data import Domains
from sweeps.store.trial import Rows
from sweeps.training.scoring import TrainingSequence, score_columns
from sweeps.training.streams import PlainStream

_ROWS_CHECKED = 500
_MOST_DIFFERING = 0.05
_MOST_DIFFERING_IF_NAMED = 0.5  # an SVM, for one, answers by votes and not by its scores
_NO_SCORES = "It gives no scores by decision_function or predict_proba, so it has no task-aware accuracy."


@dataclass(frozen=True)
class Extras:
    """Which of these scores a sweep wants."""

    test_domains: Domains | None = None
    task_aware: bool = False
    prequential: bool = False

    def __bool__(self) -> bool:
        return self.test_domains is not None or self.task_aware or self.prequential


def _count_by_domain(domains: Domains, chosen: np.ndarray) -> Ints:
    """How many of each domain's test rows are chosen."""
    if domains.share_test_rows:
        return np.full(len(domains.names), chosen.sum())
    return np.bincount(domains.of_row[chosen], minlength=len(domains.names))


@dataclass
class Probe:
    """Takes one trial's extra scores, as its streams call the function that `watching` gives."""

    extras: Extras
    data: Workload
    step_of_unit: Ints
    _domain_hits: list[Ints] = field(default_factory=list)  # at each step's end
    _task_aware: float = np.nan
    _wrong: list[int] = field(default_factory=list)  # in each stretch but the first

    def watching(self, sequence: TrainingSequence, points: Ints) -> Callable[[PlainStream, Ints], None]:
        """For a stream that stops at these points of the sequence."""
        X, y, step_ends = self.data.X_train, self.data.y_train, set(sequence.step_ends.tolist())
        stretches = itertools.pairwise([*points.tolist(), None])
        teaches_all = len(np.unique(y[sequence.rows])) == self.data.n_classes

        def on_score(stream: PlainStream, answers: Ints) -> None:
            taught, following = next(stretches)
            if (domains := self.extras.test_domains) and taught in step_ends:
                self._domain_hits.append(_count_by_domain(domains, answers == self.data.y_test))
            if self.extras.task_aware and taught in step_ends:
                _refuse_misplaced_scores(stream, self.data.X_test, answers)
            if self.extras.task_aware and teaches_all and not following:
                self._task_aware = self._within_tasks(stream.class_scores(self.data.X_test), answers)
            if self.extras.prequential and following:
                rows = sequence.rows[taught:following]
                self._wrong.append(int((stream.answers(X[rows]) != y[rows]).sum()))

        return on_score

    def completed(self, rows: Rows, scores: TrialScores) -> TrialScores:
        """Add what was seen to a trial's rows and scores."""
        if domains := self.extras.test_domains:
            n_test = _count_by_domain(domains, np.ones(len(domains.of_row), bool))
            accuracy = np.array(self._domain_hits) / n_test
            rows.tables["domain_scores"] = score_columns(accuracy, n_test, domains.names, "domain")
            tasks = TaskMatrix.of(accuracy, n_test, self.step_of_unit)
            scores = replace(scores, tasks=tasks, chance=1 / self.data.n_classes)
            scores = replace(scores, tasks_share_test_rows=domains.share_test_rows)
        if self.extras.task_aware and np.isnan(self._task_aware):
            rows.trial["message"] = _NO_SCORES
        if self.extras.prequential:
            curves = rows.tables["curves"]
            so_far = np.cumsum(self._wrong) / (curves["n_samples"][1:] - curves["n_samples"][0])
            rows.tables["curves"] = {**curves, "error_prequential": [None, *so_far.tolist()]}
            scores = replace(scores, prequential_error=so_far[-1])
        return replace(scores, task_aware_accuracy=self._task_aware)

    def _within_tasks(self, scores: Floats | None, answers: Ints) -> float:
        """An answer that lies in the row's own task stands. Any other gives way to that task's best score."""
        if scores is None or np.isnan(scores).any():
            return np.nan
        y, n_right = self.data.y_test, 0
        for step in np.unique(self.step_of_unit):
            classes = np.flatnonzero(self.step_of_unit == step)
            rows = self.step_of_unit[y] == step
            best = classes[scores[rows][:, classes].argmax(axis=1)]
            chosen = np.where(np.isin(answers[rows], classes), answers[rows], best)
            n_right += (chosen == y[rows]).sum()
        return n_right / len(y)


def _refuse_misplaced_scores(stream: PlainStream, X: Floats, answers: Ints) -> None:
    """If the best score is often not the answer, the scores' columns are not the classes that they are taken for."""
    rows = np.flatnonzero(answers >= 0)
    rows = rows[:: 1 + len(rows) // _ROWS_CHECKED]
    if stream.knows_one_class or not len(rows) or (scores := stream.class_scores(X[rows])) is None:
        return
    differing = np.mean(scores[np.arange(len(rows)), answers[rows]] < scores.max(axis=1))
    if differing > (_MOST_DIFFERING_IF_NAMED if stream.names_its_classes else _MOST_DIFFERING):
        raise ValueError(
            f"Its best score disagrees with predict on {differing:.0%} of the test rows, so its task-aware accuracy "
            "cannot be told. List the class of each column of scores in the attribute classes_, "
            "or set scoring.task_aware = false."
        )
