"""The runs that tune a learner for a sweep of orders. Their orders and seeds are drawn apart from the trials'."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import random_stream
from sweeps.data import Dataset
from sweeps.kinds.tuning.held_out_rows import HeldOutRows
from sweeps.kinds.tuning.race import PartSums
from sweeps.kinds.tuning.tuner import TuningRuns
from sweeps.orders.source import StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import Spec
from sweeps.training import Learner, Run

_SCORES_OF_A_STREAM = 20


def held_out_rows(spec: Spec, dataset: Dataset, rows: Ints) -> HeldOutRows:
    """From the training rows."""
    if not _is_timed(spec):
        inseparable = None if dataset.inseparable is None else dataset.inseparable[rows]
        return HeldOutRows.at_random(dataset.strata()[rows], inseparable, spec.seed)
    groups = None if dataset.groups is None else dataset.groups[rows]
    streams = dataset.domains.of_row[rows] if dataset.domains else np.zeros_like(rows)
    return HeldOutRows.in_time(streams, groups, spec.seed)


def every_of_runs(spec: Spec, n_rows: int, *, has_steps: bool) -> int | str:
    if has_steps or spec.scoring.every == "step":
        return "step"
    return max(int(spec.scoring.every), n_rows // _SCORES_OF_A_STREAM)


def _is_timed(spec: Spec) -> bool:
    return spec.data.time is not None or spec.data.split == "latest"


class OrderTuningRuns(TuningRuns):
    def __init__(
        self, spec: Spec, training: TrainingSet, plan: StepPlan, held_out: HeldOutRows, *, has_steps: bool
    ) -> None:
        self._data = training.data
        self._domains = training.domains
        self._seed = training.seed
        self._plan = plan
        self._ranks = plan.ranks(training)
        self._held_out = held_out
        self._has_steps = has_steps
        self._keeps_time = _is_timed(spec) and not has_steps
        self._every = every_of_runs(spec, len(training.data.rows.y_train), has_steps=has_steps)
        self.key = training.key, plan.identity(), self._every, _is_timed(spec)
        self.fits_features = bool(training.data.fitting)
        self.image_shape = training.data.image_shape

    def width(self, learner: Learner) -> int:
        return learner.teacher.width(learner, self._data)

    def scores(self, learner: Learner, race: int, numbers: Sequence[int]) -> list[PartSums]:
        runs = {number: self._run(number) for number in numbers}
        counts_untaught = bool(self._domains) or not self._has_steps
        return self._held_out.scores(learner, self._data, runs, counts_untaught=counts_untaught)

    def _run(self, number: int) -> Run:
        random = random_stream(self._seed, "tuning run", number)
        seed = int(random.integers(2**31))
        schedule = self._plan.schedule(random.permutation(self._plan.n_items).tolist(), ranks=self._ranks)
        if self._keeps_time:
            schedule = replace(schedule, shuffle=None)
        sequence = schedule.sequence(self._data.rows.y_train, seed, self._domains)
        return Run(sequence, seed, self._every, is_stream=schedule.by_class or not self._has_steps)
