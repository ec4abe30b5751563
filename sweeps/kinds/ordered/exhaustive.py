"""`orders.exhaustive`: one trial that prices all orders of an order-free learner, by its error on each class subset."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from sweeps.common.arrays import Floats
from sweeps.common.identity import digest
from sweeps.execution.cached_map import CachedMap
from sweeps.kinds.trial_runner import Runner
from sweeps.orders.learner_subsets import errors_on_test_rows, subset_errors
from sweeps.store.trial import ALL_ORDERS, Config, Rows, Trial
from sweeps.training import Learner, TrainingData


@dataclass(frozen=True, slots=True)
class ExhaustiveTrial(Trial):
    sizes: tuple[int, ...]  # of the steps

    @classmethod
    def of(cls, config: Config, sizes: tuple[int, ...]) -> Self:
        return cls(digest(config.key, ALL_ORDERS, sizes), config, ALL_ORDERS, ALL_ORDERS, sizes)


@dataclass(eq=False)
class ExhaustiveRunner(Runner):
    errors: Floats  # by bitmask

    @classmethod
    def of(cls, trial: ExhaustiveTrial, learner: Learner, data: TrainingData, cached_map: CachedMap) -> Self:
        errors = partial(errors_on_test_rows, learner.blueprint, data)
        return cls(subset_errors(cached_map, digest("test errors", trial.config.key), errors, learner, data))

    def run(self, trial: ExhaustiveTrial) -> Rows:
        masks = np.arange(len(self.errors))
        n_classes = np.bitwise_count(masks).astype(np.int32)
        # Over all orders, every subset of a step's size is equally likely to be the one taught by then.
        mean_error = np.mean([self.errors[n_classes == size].mean() for size in np.cumsum(trial.sizes)])
        return Rows(
            {"task_sizes": trial.sizes, "final_error": self.errors[-1], "avg_incremental_accuracy": 1 - mean_error},
            {"subset_scores": {"bitmask": masks, "n_classes": n_classes, "error": self.errors}},
        )
