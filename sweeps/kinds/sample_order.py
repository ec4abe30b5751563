"""The kind `sample-order`: all classes at once, their rows in many orders (Wenzel and Förstner 2009, experiment 1)."""

from collections.abc import Iterator, Sequence

import numpy as np

from sweeps.errors import InputError
from sweeps.execution.cached_map import Parts
from sweeps.kinds.base import Wave, by_setting
from sweeps.kinds.order_runner import CurveRunner
from sweeps.kinds.ordered import CurveKind, Order, refuse_repeats
from sweeps.orders.neighbours import check_points
from sweeps.store.trial import Rows, Trial
from sweeps.training.scoring import curve_rows
from sweeps.training.sequence import Lesson


class SampleOrder(CurveKind):
    version = 1
    tables = ("curves", "class_scores", "timings")

    def plan(self) -> list[Trial]:
        spec = self.spec.orders
        if staged := [model.name for model in self.models if model.way == "ensemble"]:
            raise InputError(f"{staged[0]} learns a whole stage at once. Use the kind class-order or stages.")
        refuse_repeats(spec.sample_curricula, "orders.sample_curricula")
        if spec.sample_curricula:
            check_points(self.dataset, self.split.train, self.spec.bounds)
        orders = [Order(f"random-{number}", "random", (number, "random"), number) for number in range(spec.count)]
        orders += [Order(rule, "curriculum", (0, rule), (rule, self.knn_settings)) for rule in spec.sample_curricula]
        return [trial for config in self.configs for trial in self.trials(config, orders, self.every(config))]

    def prepare(self, pending: Sequence[Trial], parts: Parts) -> Iterator[Wave]:
        trials = by_setting(pending)
        runners = {setting: _Runner(**self.runner_fields(setting)) for setting in trials}
        ranked = {trial.config.setting for trial in pending if trial.order_source == "curriculum"}
        self.add_margins(parts, {setting: runners[setting] for setting in ranked})
        yield [(runners[setting], trials[setting]) for setting in trials]


class _Runner(CurveRunner):
    def run(self, trial: Trial) -> Rows:
        lesson = Lesson(self.rows(*trial.order), np.array([len(self.y_train)]))
        return curve_rows(self.score(trial, lesson, self.every), lesson, self.data, self.classes, ranks_by="error_all")
