"""Training rows that are held out, on which tuning and the search score their runs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream
from sweeps.common.measures import MACRO_F1, Measure
from sweeps.common.parts import N_PARTS, dealt_into_parts, stretches_of_time
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays
from sweeps.selection.tuning_rounds import PartSums
from sweeps.training.evaluation import CandidateRun
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, RunResult, TrainingData

_FOLDS = 4
_MOST_BALANCED_GROUPS = 5000  # more take scikit-learn seconds, and balance out by themselves
_CUTS_IN_TIME = (1 / 2, 5 / 8, 3 / 4, 7 / 8, 1)  # a fold learns the rows before one, and is scored up to the next


def held_out_folds(y: Ints, groups: Ints | None, seed: int) -> list[Ints]:
    """The rows of each quarter, by class and with groups whole. A class that one would take whole stays in training."""
    random = random_stream(seed, "search folds")
    if groups is None:
        shuffled = random.permutation(len(y))
        by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
        folds = [np.sort(by_class[fold::_FOLDS]) for fold in range(_FOLDS)]
    elif len(np.unique(groups)) > _MOST_BALANCED_GROUPS:
        parts = dealt_into_parts(y, groups, seed)
        folds = [np.flatnonzero(parts % _FOLDS == fold) for fold in range(_FOLDS)]
    elif (n_folds := min(_FOLDS, len(np.unique(groups)), np.bincount(y).max())) > 1:
        from sklearn.model_selection import StratifiedGroupKFold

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


class Fold(NamedTuple):
    """Positions among the training rows."""

    left_out: Ints
    scored: Ints


@dataclass(frozen=True)
class HeldOutRows:
    """The folds of tuning, which its draws take in turn."""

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

    def tuning_run(
        self, learner: Learner, data: TrainingData, run: Run, draw: int, measure: Measure, *, counts_untaught: bool
    ) -> CandidateRun:
        """The run without its fold. A row's score is the mean of that during training and its final one."""
        fold = self.folds[draw % len(self.folds)]
        summarise = partial(_summed_scores, data.y_train, fold.scored, self.part_of_row, measure, counts_untaught)
        run = replace(run, sequence=run.sequence.without(fold.left_out), keeps_prefixes=measure == MACRO_F1)
        return CandidateRun(learner, data, run, fold.scored, summarise)


def summed_by_part(scores: Floats, parts: Ints) -> Arrays:
    """The fields of a `PartSums`."""
    sums = np.bincount(parts, scores, N_PARTS).astype(float)
    return PartSums(sums, np.bincount(parts, minlength=N_PARTS).astype(float))._asdict()


def _summed_scores(
    labels: Ints, scored: Ints, part_of_row: Ints, measure: Measure, counts_untaught: bool, result: RunResult
) -> Arrays:
    sequence = result.sequence
    if len(result.points) > len(sequence.step_ends):
        during = result.stream_scores(measure, labels[scored])
    else:
        is_counted = None
        if not counts_untaught:
            is_counted = np.array([np.isin(labels[scored], labels[sequence.rows[:end]]) for end in sequence.step_ends])
        during = np.nanmean(measure.by_step(labels[scored], result.predictions, is_counted), axis=0)
    final = measure.row_scores(labels[scored], result.predictions[-1])
    return summed_by_part((during + final) / 2, part_of_row[scored])


def _refuse_none(folds: Sequence[Fold], groups: Ints | None) -> Sequence[Fold]:
    if not folds:
        unit = "rows" if groups is None else "groups"
        raise InputError(f"tune scores on training {unit} that it holds out, and there are none to spare.")
    return folds
