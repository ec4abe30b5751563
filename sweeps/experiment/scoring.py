"""The ways of scoring an order: how a run's predictions become a trial's rows and metrics."""

from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.measures import ACCURACY, Measure, balanced_scores, choosing_measure
from sweeps.common.metrics import Predictions, TaskMatrix, TrialScores, all_metrics
from sweeps.common.named_scores import NamedScores
from sweeps.common.parts import RowParts, dealt_into_parts, part_columns, scores_by_part, stretches_of_time
from sweeps.data import Dataset, Domains, Split
from sweeps.data.splitting.latest import takes_latest
from sweeps.experiment import part_scores
from sweeps.experiment.tables import add_logged, score_columns
from sweeps.orders.schedule import Schedule
from sweeps.spec.model import Spec
from sweeps.store.trial import Columns, Rows
from sweeps.training.runs import RunResult

UNKNOWN = np.full(1, np.nan)
_NO_SCORES = "It gives no scores by decision_function or predict_proba, so it has no task-aware accuracy."


class Scoring(ABC):
    """It is sent to the workers."""

    tables: ClassVar[tuple[str, ...]]
    measure: Measure  # that settings and orders are chosen by. Trials keep its average, and its scores by part

    @property
    def revisions(self) -> tuple[str, ...]:
        """What alters its rows, and the choices, on this data. Ids hold it."""
        return () if self.measure == ACCURACY else (self.measure.name,)

    @abstractmethod
    def rows(self, result: RunResult, schedule: Schedule) -> Rows:
        """A trial's own row, and its tables."""


def class_hits(result: RunResult, labels: Ints, n_classes: int) -> Ints:
    """The right predictions after each step, in each class."""
    return np.array([np.bincount(labels[step == labels], minlength=n_classes) for step in result.predictions])


class OnAllRows(Scoring):
    """Every score is of all test rows. The scorings of tasks and of domains add to this one."""

    tables: ClassVar[tuple[str, ...]] = ("curves", "class_scores", "timings", "logged", "tuning")

    def __init__(self, dataset: Dataset, split: Split, spec: Spec) -> None:
        self._classes = dataset.classes
        self._y_train = dataset.y[split.train]
        self._y_test = dataset.y[split.test]
        self._n_test = np.bincount(self._y_test, minlength=len(dataset.classes))
        self._asked_measure = spec.scoring.measure
        self.measure = choosing_measure(spec.scoring.measure, np.bincount(self._y_train))
        self.part_of_test_row = _parts(dataset, split.test, spec, by_time=takes_latest(dataset, spec.data))
        self._by_class = RowParts(self.part_of_test_row, self._y_test, len(dataset.classes))
        if spec.scoring.prequential:
            parts = _parts(dataset, split.train, spec, by_time=spec.data.time is not None)
            self._training_by_class = RowParts(parts, self._y_train, len(dataset.classes))

    def rows(self, result: RunResult, schedule: Schedule) -> Rows:
        rows, scores = self._scored(result, schedule)
        without_each = {} if result.reported is not None else self._without_each_part(result, schedule)
        if self.measure.average and result.reported is None:
            parts, row_scores = self._scores_during_training(result, schedule)
            scores = replace(scores, averages={self.measure: row_scores.mean()})
            without_each[self.measure.average] = parts.mean_without_each(row_scores)
        metrics = all_metrics(scores)
        rows.trial |= metrics | self._order_columns(schedule) | part_columns(metrics, without_each)
        if schedule.ranks is not None and result.after_prefix and len(self._y_test):
            rows.tables["prefix_scores"] = self._prefix_columns(result)
        add_logged(rows, result.logbook)
        return rows

    def _scored(self, result: RunResult, schedule: Schedule) -> tuple[Rows, TrialScores]:
        """A trial's tables, and what its metrics come from."""
        sequence = result.sequence
        labels, first_rows = np.unique(self._y_train[sequence.rows], return_index=True)
        arrival = np.argsort(first_rows)
        n_classes = np.searchsorted(first_rows[arrival], result.points)
        steps = np.searchsorted(sequence.step_ends, result.points) + 1
        curves: dict[str, Any] = {"n_samples": result.points, "n_classes": n_classes, "step": steps}
        timings = {"n_samples": result.timed_points, "seconds_per_sample": result.seconds_per_row}
        rows = Rows({"n_samples": len(sequence.rows)}, {"curves": curves, "timings": timings})
        scores = TrialScores(UNKNOWN)
        if len(self._y_test):
            n_seen = self._n_test[labels[arrival]].cumsum()[n_classes - 1]
            curves["error_all"] = (len(self._y_test) - result.hits) / len(self._y_test)
            with np.errstate(invalid="ignore"):  # the latest rows of a stream may lack a class
                curves["error_seen"] = (n_seen - result.hits) / n_seen
                accuracy = self._class_hits(result) / self._n_test
            rows.tables["class_scores"] = score_columns(accuracy, self._n_test, self._classes)
            scores = TrialScores(curves["error_all"], Predictions(self._y_test, result.predictions[-1]))
        if result.wrong_before_learning:
            n_predicted = result.points[1:] - result.points[0]
            so_far = np.concatenate(result.wrong_before_learning).cumsum()[n_predicted - 1] / n_predicted
            curves["error_prequential"] = [None, *so_far.tolist()]
            scores = replace(scores, prequential_error=so_far[-1])
        return rows, scores

    def _without_each_part(self, result: RunResult, schedule: Schedule) -> dict[str, Floats]:
        """The metrics that verdicts rest on."""
        metrics = {}
        if len(self._y_test):
            metrics = self._of_final_model(result)
            errors = 1 - result.times_right / len(result.points)
            metrics["mean_error"] = self._by_class.mean_without_each(errors)
        if result.wrong_before_learning:
            metrics["prequential_error"] = self._training_by_class.mean_without_each(self._errors_in_stream(result))
        return metrics

    def _errors_in_stream(self, result: RunResult) -> Floats:
        """For each training row. The first stretch is not predicted, and gets the mean of the others."""
        is_wrong = np.concatenate(result.wrong_before_learning)
        errors = np.full(len(self._y_train), is_wrong.mean())
        errors[result.sequence.rows[-len(is_wrong) :]] = is_wrong
        return errors

    def _scores_during_training(self, result: RunResult, schedule: Schedule) -> tuple[RowParts, Floats]:
        """The rows that the kind's score counts, and their scores by the measure."""
        if not result.wrong_before_learning:
            return self._by_class, result.stream_scores(self.measure, self._y_test)
        predicted = result.sequence.rows[result.points[0] :]
        own = balanced_scores(self._y_train[predicted], 1 - self._errors_in_stream(result)[predicted])
        scores = np.full(len(self._y_train), own.mean())
        scores[predicted] = own
        return self._training_by_class, scores

    def _prefix_columns(self, result: RunResult) -> Columns:
        by_prefix = self.measure.by_step(self._y_test, list(result.after_prefix.values()))
        return {
            "n_samples": list(result.after_prefix),
            "score": by_prefix.mean(axis=1),
            "score_by_part": [
                scores_by_part(each.mean(), self._by_class.mean_without_each(each)) for each in by_prefix
            ],
        }

    def _of_final_model(self, result: RunResult) -> dict[str, Floats]:
        return part_scores.of_final_model(self._by_class, self._y_test, result.predictions[-1], self.measure)

    def _class_hits(self, result: RunResult) -> Ints:
        return class_hits(result, self._y_test, len(self._classes))

    def _order_columns(self, schedule: Schedule) -> dict[str, Any]:
        """What the trial's own row says of its order."""
        return {}


class ByTask(OnAllRows):
    """Each step brings new classes, and the metrics count the taught classes alone."""

    tables = (*OnAllRows.tables, "task_scores")

    def __init__(self, dataset: Dataset, split: Split, spec: Spec) -> None:
        super().__init__(dataset, split, spec)
        self._is_task_aware = spec.scoring.task_aware
        self._starts_deployed = bool(spec.orders.initial)

    def _scored(self, result: RunResult, schedule: Schedule) -> tuple[Rows, TrialScores]:
        if result.reported is not None:
            return self._reported_rows(result.reported, schedule)
        rows, scores = super()._scored(result, schedule)
        step_of = schedule.step_of_unit()
        is_tested = self._n_test > 0
        accuracy = rows.tables["class_scores"]["accuracy"].reshape(len(result.predictions), -1)
        tasks = TaskMatrix.of(accuracy[:, is_tested], self._n_test[is_tested], step_of[is_tested])
        errors = rows.tables["curves"]["error_seen"]
        scores = replace(scores, errors=errors[~np.isnan(errors)], tasks=tasks, starts_deployed=self._starts_deployed)
        if self._starts_deployed:
            rows.tables["class_scores"] = {**rows.tables["class_scores"], "lost_to": self._takers(result, step_of)}
        if self._is_task_aware:
            task_aware = self._within_tasks(result.class_scores, result.predictions[-1], step_of)
            scores = replace(scores, task_aware_accuracy=task_aware)
            if np.isnan(task_aware):
                rows.trial["message"] = _NO_SCORES
        return rows, scores

    def _without_each_part(self, result: RunResult, schedule: Schedule) -> dict[str, Floats]:
        is_right = np.array(result.predictions) == self._y_test
        return self._of_final_model(result) | part_scores.of_tasks(self._by_class, is_right, schedule.step_of_unit())

    def _scores_during_training(self, result: RunResult, schedule: Schedule) -> tuple[RowParts, Floats]:
        is_taught = schedule.step_of_unit()[self._y_test] <= np.arange(len(schedule.steps))[:, None]
        return self._by_class, np.nanmean(self.measure.by_step(self._y_test, result.predictions, is_taught), axis=0)

    def _order_columns(self, schedule: Schedule) -> dict[str, Any]:
        return {"class_order": [self._classes[unit] for unit in schedule.units], "task_sizes": schedule.sizes}

    def _takers(self, result: RunResult, step_of: Ints) -> list[str | None]:
        """By step and class: the new class that takes most of the rows that this earlier one has just lost."""
        takers = np.full((len(result.predictions), len(step_of)), None)
        for step, (before, after) in enumerate(pairwise(result.predictions), 1):
            is_taken = (before == self._y_test) & (after >= 0) & (step_of[after] == step)
            pairs, counts = np.unique([self._y_test[is_taken], after[is_taken]], axis=1, return_counts=True)
            for old, new in pairs.T[np.argsort(counts, kind="stable")]:
                takers[step, old] = self._classes[new]
        return takers.ravel().tolist()

    def _within_tasks(self, scores: Floats | None, predictions: Ints, step_of: Ints) -> float:
        """A prediction that lies in the row's own task stands. Any other gives way to that task's best score."""
        if scores is None or np.isnan(scores).any():
            return np.nan
        y = self._y_test
        n_right = 0
        for step in np.unique(step_of):
            classes = np.flatnonzero(step_of == step)
            rows = step_of[y] == step
            best = classes[scores[rows][:, classes].argmax(axis=1)]
            chosen = np.where(np.isin(predictions[rows], classes), predictions[rows], best)
            n_right += (chosen == y[rows]).sum()
        return n_right / len(y)

    def _reported_rows(self, reported: np.ndarray, schedule: Schedule) -> tuple[Rows, TrialScores]:
        """From a user's function. An accuracy matrix says nothing of rows, so there each class counts alike."""
        sizes = np.array(schedule.sizes)
        if reported.ndim == 2 and self._asked_measure not in (None, ACCURACY.name):
            raise ValueError("scoring.measure needs confusion counts, and the function gave an accuracy matrix.")
        if len(reported) < len(sizes):
            return self._rows_of_the_end(reported[-1], sizes)
        steps = np.arange(1, len(sizes) + 1)
        averages = {}
        if reported.ndim == 3:
            step_of = schedule.step_of_unit()
            n_test = reported[-1].sum(axis=1)
            measure = choosing_measure(self._asked_measure, n_test)
            averages[measure] = measure.after_steps(reported, step_of).mean()
            accuracy = np.where(step_of < steps[:, None], reported.diagonal(axis1=1, axis2=2) / n_test, 0)
            matrix = TaskMatrix.of(accuracy, n_test, step_of)
            final = Predictions.of_confusions(reported[-1])
            tables = {"class_scores": score_columns(accuracy, n_test, self._classes)}
        else:
            final = None
            matrix = TaskMatrix(reported, sizes.astype(float))
            after, on = np.tril_indices(len(sizes))
            tables = {"task_scores": {"step": after + 1, "task": on + 1, "accuracy": reported[after, on]}}
        error_seen = 1 - matrix.taught
        error_all = 1 - matrix.accuracy @ matrix.n_test / matrix.n_test.sum()
        tables["curves"] = {
            "n_classes": sizes.cumsum(),
            "step": steps,
            "error_all": error_all,
            "error_seen": error_seen,
        }
        return Rows({}, tables), TrialScores(
            error_seen, final, matrix, averages=averages, starts_deployed=self._starts_deployed
        )

    def _rows_of_the_end(self, reported: np.ndarray, sizes: Ints) -> tuple[Rows, TrialScores]:
        """From a function that scores after its last step alone."""
        last = np.full(len(reported), len(sizes))
        tables: dict[str, Columns]
        if reported.ndim == 2:
            final = Predictions.of_confusions(reported)
            weights = reported.sum(axis=1)
            accuracy = reported.diagonal() / weights
            tables = {"class_scores": {"step": last, "label": self._classes, "n_test": weights, "accuracy": accuracy}}
        else:
            final, weights, accuracy = None, sizes, reported
            tables = {"task_scores": {"step": last, "task": np.arange(1, len(sizes) + 1), "accuracy": accuracy}}
        error = np.array([1 - np.average(accuracy, weights=weights)])
        tables["curves"] = {"n_classes": [sizes.sum()], "step": last[:1], "error_all": error, "error_seen": error}
        return Rows({}, tables), TrialScores(error, final)


class ByDomain(OnAllRows):
    """Each step brings a domain, and after it every domain's test rows are scored."""

    tables = (*OnAllRows.tables, "domain_scores")

    def __init__(self, dataset: Dataset, split: Split, spec: Spec) -> None:
        super().__init__(dataset, split, spec)
        assert dataset.domains is not None
        self._domains: Domains = dataset.domains.take(split.test)
        self._named = NamedScores.of(self._domains.names, spec.scoring.model_dump())
        self._chance = 1 / len(self._classes) if self._classes else 0.0
        if not self._domains.share_test_rows:
            self._by_domain = RowParts(self.part_of_test_row, self._domains.of_row, len(self._domains.names))
            return
        self._has_class = np.zeros((len(self._domains.names), len(self._classes)), bool)  # by domain
        self._has_class[dataset.domains.of_row[split.train], self._y_train] = True

    @property
    def revisions(self) -> tuple[str, ...]:
        if not self._named.are_accuracies:
            return "any scores", *self._named.target
        if self._domains.share_test_rows and not self._has_class.all():
            return "the average counts taught classes", *super().revisions
        return super().revisions

    def _scored(self, result: RunResult, schedule: Schedule) -> tuple[Rows, TrialScores]:
        if result.reported is not None:
            return self._reported_rows(result.reported, schedule)
        rows, scores = super()._scored(result, schedule)
        n_test = self._count(np.ones(len(self._y_test), bool))
        accuracy = np.array([self._count(given == self._y_test) for given in result.predictions]) / n_test
        rows.tables["domain_scores"] = score_columns(accuracy, n_test, self._domains.names, "domain")
        tasks = TaskMatrix.of(accuracy, n_test, schedule.step_of_unit())
        scores = replace(scores, tasks=tasks, chance=self._chance, tasks_are_domains=True)
        if self._domains.share_test_rows:
            by_class = self._class_hits(result) / np.maximum(self._n_test, 1)
            scores = replace(scores, on_taught_classes=self._on_taught_classes(by_class, schedule))
        return rows, scores

    def _on_taught_classes(self, by_class: Floats, schedule: Schedule) -> Floats:
        """From the accuracy by step and class: that on the classes of the domains so far, after each step."""
        first_steps = self._has_class[schedule.units].argmax(axis=0)
        return TaskMatrix.of(by_class, self._n_test, first_steps).taught

    def _without_each_part(self, result: RunResult, schedule: Schedule) -> dict[str, Floats]:
        is_right = np.array(result.predictions) == self._y_test
        if self._domains.share_test_rows:
            on_taught = self._on_taught_classes(self._by_class.without_each(is_right), schedule)
            on_all = self._by_class.mean_without_each(is_right.mean(axis=0))
            metrics = {"avg_incremental_accuracy": on_taught.mean(axis=-1), "avg_accuracy_all_domains": on_all}
        else:
            metrics = part_scores.of_tasks(self._by_domain, is_right, schedule.step_of_unit(), are_domains=True)
        return self._of_final_model(result) | metrics

    def _scores_during_training(self, result: RunResult, schedule: Schedule) -> tuple[RowParts, Floats]:
        return self._by_class, self.measure.by_step(self._y_test, result.predictions).mean(axis=0)

    def _order_columns(self, schedule: Schedule) -> dict[str, Any]:
        return {"domain_order": [self._domains.names[unit] for unit in schedule.units]}

    def _reported_rows(self, reported: Floats, schedule: Schedule) -> tuple[Rows, TrialScores]:
        """From a user's function, whose domains all count alike."""
        named = self._named
        means = reported[:, named.weights > 0].mean(axis=1)
        is_scored = ~np.isnan(means)
        step, name = np.nonzero(~np.isnan(reported))
        by_name = {"step": step + 1, "domain": [named.names[at] for at in name], "score": reported[step, name]}
        curves = {"step": np.flatnonzero(is_scored) + 1, "score": means[is_scored]}
        scores = TrialScores(UNKNOWN, named_means=means[is_scored])
        if named.are_accuracies:
            by_name["accuracy"] = by_name["score"]
            curves["error_all"] = 1 - means[is_scored]
            scores = replace(scores, errors=curves["error_all"])
        if named.are_accuracies and is_scored.all():
            matrix = TaskMatrix(reported[:, schedule.units], np.ones(len(reported)))
            scores = replace(scores, tasks=matrix, chance=self._chance, tasks_are_domains=True)
        return Rows({}, {"curves": curves, "domain_scores": by_name}), scores

    def _count(self, chosen: np.ndarray) -> Ints:
        """How many of each domain's test rows are chosen."""
        if self._domains.share_test_rows:
            return np.full(len(self._domains.names), chosen.sum())
        return np.bincount(self._domains.of_row[chosen], minlength=len(self._domains.names))


def _parts(dataset: Dataset, rows: Ints, spec: Spec, *, by_time: bool) -> Ints:
    """A part for each of these rows."""
    if dataset.groups is not None:
        return dealt_into_parts(dataset.strata()[rows], dataset.groups[rows], spec.seed)
    if by_time:
        return stretches_of_time(len(rows))
    copies = None if dataset.inseparable is None else dataset.inseparable[rows]
    return dealt_into_parts(dataset.strata()[rows], copies, spec.seed)
