"""The rows that a tuning run learns, and those that it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.parts import N_PARTS, dealt_into_parts, stretches_of_time
from sweeps.errors import InputError
from sweeps.kinds.tuning.race import PartSums
from sweeps.orders.folds import HeldOutAnswers, answers_on_held_out, held_out_folds
from sweeps.training import Learner, Run, TrainingData

_CUTS_IN_TIME = (1 / 2, 5 / 8, 3 / 4, 7 / 8, 1)  # a fold learns the rows before one, and is scored up to the next


class Fold(NamedTuple):
    """Positions among the training rows."""

    left_out: Ints
    scored: Ints


@dataclass(frozen=True)
class HeldOutRows:
    """The runs take the folds in turn."""

    folds: Sequence[Fold]
    part_of_row: Ints

    @classmethod
    def at_random(cls, strata: Ints, groups: Ints | None, seed: int) -> Self:
        folds = [Fold(held, held) for held in held_out_folds(strata, groups, seed)]
        return cls(_refuse_none(folds, groups), dealt_into_parts(strata, groups, seed))

    @classmethod
    def in_time(cls, streams: Ints, groups: Ints | None, seed: int) -> Self:
        """Rows come in the order of their time, and each of the `streams` is cut on its own."""
        progress = np.empty(len(streams))
        for stream in np.unique(streams):
            rows = np.flatnonzero(streams == stream)
            progress[rows] = np.arange(len(rows)) / len(rows)
        folds = []
        for start, end in pairwise(_CUTS_IN_TIME):
            is_scored = (start <= progress) & (progress < end)
            if groups is not None:
                is_scored &= ~np.isin(groups, groups[progress < start])
            if is_scored.any():
                folds.append(Fold(np.flatnonzero(progress >= start), np.flatnonzero(is_scored)))
        parts = stretches_of_time(len(streams)) if groups is None else dealt_into_parts(streams, groups, seed)
        return cls(_refuse_none(folds, groups), parts)

    def scores(
        self, learner: Learner, data: TrainingData, runs: dict[int, Run], *, counts_untaught: bool
    ) -> list[PartSums]:
        """Of runs on all rows, by their numbers. A score is the mean of the accuracy on the way and the final one."""
        folds = [self.folds[number % len(self.folds)] for number in runs]
        pairs = zip(runs.values(), folds, strict=True)
        shortened = [replace(run, sequence=run.sequence.without(fold.left_out)) for run, fold in pairs]
        answers = answers_on_held_out(learner, data, shortened, [fold.scored for fold in folds])
        results = []
        for run, fold, given in zip(shortened, folds, answers, strict=True):
            labels = data.rows.y_train
            is_right = given.at_step_ends[-1] == labels[fold.scored]
            on_the_way = given.share_right if counts_untaught else _on_taught_classes(given, run, labels, fold.scored)
            results.append(summed_by_part((on_the_way + is_right) / 2, self.part_of_row[fold.scored]))
        return results


def summed_by_part(scores: Floats, parts: Ints) -> PartSums:
    sums = np.bincount(parts, scores, N_PARTS).astype(float)
    return PartSums(sums, np.bincount(parts, minlength=N_PARTS).astype(float))


def _on_taught_classes(given: HeldOutAnswers, run: Run, labels: Ints, scored: Ints) -> Floats:
    """A score for each row, whose mean is the average incremental accuracy."""
    sequence = run.sequence
    is_taught = np.array([np.isin(labels[scored], labels[sequence.rows[:end]]) for end in sequence.step_ends])
    shares_taught = is_taught.mean(axis=1, keepdims=True)
    counts = shares_taught[:, 0] > 0
    is_right = given.at_step_ends == labels[scored]
    return (is_right[counts] / shares_taught[counts]).mean(axis=0)


def _refuse_none(folds: Sequence[Fold], groups: Ints | None) -> Sequence[Fold]:
    if not folds:
        unit = "rows" if groups is None else "groups"
        raise InputError(f"tune scores on training {unit} that it holds out, and there are none to spare.")
    return folds
