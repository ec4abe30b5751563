"""The training runs of a search: each learns three quarters of the training rows, and is scored on the fourth."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from learners.curves import Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays
from sweeps.orders.search.error_model import Confusions
from sweeps.orders.source import StepPlan
from sweeps.training.capabilities import Capabilities
from sweeps.training.learner import Learner
from sweeps.training.streams import Observations, open_stream

_FOLDS = 4
_MOST_CLASSES = 1000


def check_search(dataset: Dataset, rows: Ints, seed: int) -> None:
    """Refuse training rows that no search can run on."""
    if (n_classes := len(dataset.classes)) > _MOST_CLASSES:
        raise InputError(f"The search takes at most {_MOST_CLASSES:,} classes, and the data has {n_classes:,}.")
    if not held_out_folds(dataset.y[rows], None if dataset.groups is None else dataset.groups[rows], seed):
        unit = "rows" if dataset.groups is None else "groups"
        raise InputError(f"The search scores on training {unit} that it holds out, and no class has any to spare.")


def held_out_folds(y: Ints, groups: Ints | None, seed: int) -> list[Ints]:
    """The rows of each quarter, by class and with groups whole. A class that one would take whole stays in training."""
    random = random_stream(seed, "search folds")
    if groups is None:
        shuffled = random.permutation(len(y))
        by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
        folds = [np.sort(by_class[fold::_FOLDS]) for fold in range(_FOLDS)]
    elif (n_folds := min(_FOLDS, len(np.unique(groups)), np.bincount(y).max())) > 1:
        splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=int(random.integers(2**31)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # at a class with fewer rows than folds
            folds = [held for _, held in splitter.split(y, y, groups)]
    else:
        folds = []
    units = np.arange(len(y)) if groups is None else groups
    for number, held in enumerate(folds):
        emptied = ~np.isin(y[held], np.delete(y, held))
        folds[number] = held[~np.isin(units[held], units[held][emptied])]
    return [held for held in folds if len(held)]


@dataclass(frozen=True)
class HeldOutRuns:
    """Trains a learner on an order. A draw's number sets the fold, the learner's seed and the shuffle."""

    X: Floats
    y: Ints
    folds: Sequence[Ints]
    margins: Floats | None
    image_shape: tuple[int, ...] | None
    learner: Learner
    plan: StepPlan
    seed: int

    def __call__(self, item: tuple[Sequence[int], int]) -> Arrays:
        classes, draw = item
        held, schedule = self.folds[draw % len(self.folds)], self.plan.schedule(classes)
        seed = int(random_stream(self.seed, "search run", draw).integers(2**31))
        sequence = schedule.sequence(self.y, seed, self.margins).without(held)
        data, seen = Workload(self.X, self.y, self.X[held], self.y[held], len(classes)), Observations(answers=[])
        learner = self.learner
        if learner.capabilities.compiled:  # its compiled stream counts right answers, and does not give them
            learner = replace(learner, capabilities=Capabilities(), batch_size=None)
        with self.learner.built(seed) as estimator:
            stream = open_stream(
                learner, estimator, data, seed, len(sequence.rows) / len(schedule.steps), seen, self.image_shape
            )
            stream.advance(sequence.rows, sequence.step_ends)
        return Confusions.of(schedule.step_of_unit(), data.y_test, np.array(seen.answers))._asdict()
