"""Runs one class order: as it is, as its shuffled control, or with early stopping."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bounds.curricula import Curriculum
from learners.curves import Workload
from sweeps.common.identity import random_stream
from sweeps.common.metrics import task_metrics
from sweeps.kinds.order_runner import CurveRunner
from sweeps.orders.class_orders import Recipe, Start
from sweeps.orders.finder import curricula_columns, method_name, task_sizes
from sweeps.spec.model import OrderSpec
from sweeps.store.trial import Rows, Trial
from sweeps.training.early_stop import shortened
from sweeps.training.scoring import Scores, curve_rows
from sweeps.training.sequence import Ints, Lesson, class_lesson, step_of_class


@dataclass
class ClassRunner(CurveRunner):
    orders: OrderSpec = field(default_factory=OrderSpec)
    k: int = 1
    held_out: Ints | None = None  # positions among the training rows, for early stopping
    easiest: dict[Start, tuple[int, ...]] = field(default_factory=dict)
    curricula: dict[tuple[Recipe, int | None], Curriculum] = field(default_factory=dict)  # by `curriculum_key`
    subset_errors: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # by model

    def run(self, trial: Trial) -> Rows:
        recipe: Recipe = trial.order
        sizes = task_sizes(len(self.classes), recipe.start.size, self.orders.increment)
        if trial.order_source == "all":
            return self._all_orders(trial, sizes)
        order, by_class = self._class_order(trial), self.orders.within_step == "by-class"
        rows = self.rows(recipe.number, self.orders.within_step)
        if trial.config.variant == "early-stop":
            assert self.held_out is not None
            assert self.orders.early_stop is not None
            lesson = class_lesson(rows[~np.isin(rows, self.held_out)], self.y_train, order, sizes, by_class=by_class)
            judge = self.stream(trial, self._validation, samples_per_score=1)
            lesson = shortened(judge, lesson, self.y_train, self.orders.early_stop.patience, by_class=by_class)
        else:
            lesson = class_lesson(rows, self.y_train, order, sizes, by_class=by_class)
        scores = (
            self._control(trial, lesson)
            if trial.config.variant == "shuffled"
            else self.score(trial, lesson, self.every)
        )

        result = curve_rows(scores, lesson, self.data, self.classes, ranks_by="error_seen")
        n_test = np.bincount(self.y_test)
        result.trial |= task_metrics(scores.class_hits / n_test, n_test, step_of_class(order, sizes))
        result.trial |= {"class_order": [self.classes[index] for index in order], "task_sizes": sizes}
        if recipe.curriculum and trial.config.variant is None:
            found = self.curricula[curriculum_key(trial)]
            name, dash, cost = recipe.curriculum.partition("-")
            method = name if name == "greedy" else method_name(found, worst=name == "worst")
            k = None if recipe.learns_cost else self.k
            result.tables["curricula"] = curricula_columns(
                [(method + dash + cost, found)], self.classes, trial.config.features, k, self.orders.increment
            )
        return result

    def _class_order(self, trial: Trial) -> Ints:
        recipe: Recipe = trial.order
        if recipe.fixed:
            return np.array(recipe.fixed)
        if recipe.curriculum:
            return np.array(self.curricula[curriculum_key(trial)].order)
        first = self.easiest[recipe.start] if recipe.start.easiest else recipe.start.classes or ()
        shuffled = random_stream(self.seed, "class order", recipe.number).permutation(len(self.classes)).tolist()
        return np.array([*first, *(index for index in shuffled if index not in first)])

    @cached_property
    def _validation(self) -> Workload:
        held = self.held_out
        return Workload(self.X_train, self.y_train, self.X_train[held], self.y_train[held], len(self.classes))

    def _control(self, trial: Trial, lesson: Lesson) -> Scores:
        """At each step, a fresh learner that is taught the rows so far in a random order."""
        steps = []
        for step, end in enumerate(lesson.step_ends):
            rows = random_stream(self.seed, "control", trial.order.number, step).permutation(lesson.rows[:end])
            steps.append(self.score(trial, Lesson(rows, np.array([end])), "step"))
        class_hits = np.concatenate([scores.class_hits for scores in steps])
        seconds = [scores.timings["seconds_per_sample"][-1] for scores in steps]
        timings = {"n_samples": lesson.step_ends, "seconds_per_sample": seconds}
        return Scores(lesson.step_ends, class_hits.sum(axis=1), class_hits, timings)

    def _all_orders(self, trial: Trial, sizes: list[int]) -> Rows:
        errors = self.subset_errors[trial.config.model]
        masks = np.arange(len(errors))
        n_classes = np.bitwise_count(masks).astype(np.int32)
        # Over all orders, every subset of a step's size is equally likely to be the one taught by then.
        mean_error = np.mean([errors[n_classes == size].mean() for size in np.cumsum(sizes)])
        return Rows(
            {"task_sizes": sizes, "final_error": errors[-1], "avg_incremental_accuracy": 1 - mean_error},
            {"subset_scores": {"bitmask": masks, "n_classes": n_classes, "error": errors}},
        )


def curriculum_key(trial: Trial) -> tuple[Recipe, int | None]:
    """A kNN curriculum is the same for all learners; one from a learner's own error is not."""
    return trial.order, trial.config.model if trial.order.learns_cost else None
