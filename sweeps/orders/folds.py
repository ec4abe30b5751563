"""Training rows that are held out, on which the search and tuning score their runs."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream
from sweeps.common.parts import dealt_into_parts
from sweeps.training import Answers, Learner, Run, TrainingData, train

_FOLDS = 4
_MOST_BALANCED_GROUPS = 5000  # more take scikit-learn seconds, and balance out by themselves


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


class HeldOutAnswers(NamedTuple):
    """Of one run, with a column for each held-out row."""

    at_step_ends: Ints
    share_right: Floats  # over all its scores


def answers_on_held_out(
    learner: Learner, data: TrainingData, runs: Sequence[Run], folds: Sequence[Ints]
) -> list[HeldOutAnswers]:
    """Each run is scored on its own fold of the training rows."""
    if learner.teacher.width(learner, data) == 1:
        pairs = zip(runs, folds, strict=True)
        return [_on_rows(train(learner, data.tested_on(held), [run])[0], slice(None)) for run, held in pairs]
    # Runs that share a group share their test rows, so each is scored on all folds, and its own is picked.
    scored = np.unique(np.concatenate(folds))
    answers = train(learner, data.tested_on(None if len(scored) == len(data.rows.y_train) else scored), runs)
    return [_on_rows(each, np.searchsorted(scored, held)) for each, held in zip(answers, folds, strict=True)]


def _on_rows(answers: Answers, rows: Ints | slice) -> HeldOutAnswers:
    return HeldOutAnswers(
        np.array(answers.at_step_ends, np.int64)[:, rows], answers.times_right[rows] / len(answers.points)
    )
