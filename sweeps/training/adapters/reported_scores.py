"""Checks the scores that a user's function reports, and turns them into arrays."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.named_scores import NamedScores
from sweeps.errors import did_you_mean

Tasks = Sequence[Sequence[int]]
_CLEAR_LEAD = 0.2  # in accuracy
_LEAD_OVER_NOTHING = 0.02
_FAR_MORE = 10


def class_scores_of_run(answer: Any, tasks: Tasks) -> np.ndarray:
    """Confusion counts by step, true class and prediction; or an accuracy matrix, with 0 above its diagonal.

    If any step has no scores, only the last step is returned.
    """
    n_classes = sum(map(len, tasks))
    wanted = (
        f"It must return an accuracy matrix of {len(tasks)} rows, where row i holds the accuracy on tasks 0 to i, "
        f"or confusion counts of shape {(len(tasks), n_classes, n_classes)}."
    )
    try:
        given = list(answer)
        steps = [_as_array(step) for step in given if step is not None]
    except (TypeError, ValueError):
        raise ValueError(f"The function returned {answer!r:.80}. {wanted}") from None
    if len(steps) < len(given) == len(tasks):
        final = class_scores_of_step(given[-1], len(tasks) - 1, tasks)
        assert final is not None
        return final[None] if final.ndim == 1 else _checked_counts(final[None], [range(n_classes)])
    if len(steps) == len(tasks) and all(step.shape == (n_classes, n_classes) for step in steps):
        return _checked_counts(np.array(steps), tasks)
    if len(steps) == len(tasks) and all(step.ndim == 1 and len(step) <= len(tasks) for step in steps):
        return _checked_matrix(steps)
    if len(steps) == len(tasks) and steps[-1].shape == (len(tasks) + 1,):
        raise ValueError(
            f"The accuracy matrix has rows of shape {steps[-1].shape} for {len(tasks)} tasks. "
            "Leave out any column of means or of step numbers."
        )
    shapes = " and ".join(dict.fromkeys(str(step.shape) for step in steps)) or "none"
    raise ValueError(f"The function returned {len(steps)} steps, of shape {shapes:.80}. {wanted}")


def class_scores_of_step(scores: Any, step: int, tasks: Tasks) -> Floats | None:
    """One step's confusion counts or row of accuracies. `class_scores_of_run` checks them together at the end."""
    if scores is None and step < len(tasks) - 1:
        return None
    n_classes = sum(map(len, tasks))
    try:
        array = _as_array(scores)
    except (TypeError, ValueError):
        array = np.empty(())
    if array.ndim == 1 and len(array) <= len(tasks):
        _check_row(array, step)
    elif array.shape != (n_classes, n_classes):
        raise ValueError(
            f"After step {step + 1}, the scores are {scores!r:.80}. They must be a list of the accuracy on each task "
            f"so far, or confusion counts of shape {(n_classes, n_classes)}."
        )
    else:
        _check_whole(array)
    return array


def named_scores_of_run(answer: Any, n_steps: int, named: NamedScores) -> Floats:
    """Scores by step and name, with NaN where there is none. One dict alone holds those of the last step."""
    wanted = (
        f"It must return a list of {n_steps} dicts: after each step, a score by each name, or None before the last."
    )
    if isinstance(answer, Mapping):
        answer = [*[None] * (n_steps - 1), answer]
    steps = list(answer) if isinstance(answer, Iterable) else [0]
    if not all(step is None or isinstance(step, Mapping) for step in steps):
        raise ValueError(f"The function returned {answer!r:.80}. {wanted}")
    if len(steps) != n_steps:
        raise ValueError(f"The function returned {len(steps)} steps. {wanted}")
    return np.array([named_scores_of_step(scores, step, n_steps, named) for step, scores in enumerate(steps)])


def named_scores_of_step(scores: Any, step: int, n_steps: int, named: NamedScores) -> Floats:
    if scores is None and step < n_steps - 1:
        return np.full(len(named.names), np.nan)
    if not isinstance(scores, Mapping):
        raise ValueError(
            f"After step {step + 1}, the scores are {scores!r:.80}. They must be a dict of a score by each name, or "
            "None before the last step."
        )
    return np.array([_score(scores, step + 1, name, named) for name in named.names])


def _as_array(scores: Any) -> Floats:
    return np.array(scores.tolist() if hasattr(scores, "tolist") else scores, dtype=float)


def _score(scores: Mapping[str, Any], step: int, name: str, named: NamedScores) -> float:
    if name not in scores and name not in named.target:
        return math.nan
    if name not in scores:
        cure = (
            "Score every domain after every step, taught or not: an order that is judged on the taught ones alone "
            "wins by starting with the easy ones. To count only some scores, name them in scoring.target."
        )
        if named.target != named.names:
            cure = f"It is in scoring.target. {did_you_mean(name, list(map(str, scores)))}"
        raise ValueError(f"The scores after step {step} lack {name!r}. {cure}")
    score = scores[name].tolist() if hasattr(scores[name], "tolist") else scores[name]
    where = f"After step {step}, {name!r} scores {score!r:.80}."
    if not (isinstance(score, Real) and math.isfinite(score)):
        raise ValueError(f"{where} A score must be a finite number.")
    if named.are_accuracies and not 0 <= float(score) <= 1:
        raise ValueError(
            f"{where} Accuracies are from 0 to 1, not percent. For a loss or any other score, set scoring.better to "
            '"lower" or "higher".'
        )
    return float(score)


def _checked_matrix(steps: Sequence[Floats]) -> Floats:
    _refuse_transposed(steps)
    matrix = np.zeros((len(steps), len(steps)))
    for step, row in enumerate(steps):
        _check_row(row, step)
        matrix[step, : step + 1] = row[: step + 1]
    return matrix


def _check_row(row: Floats, step: int) -> None:
    where = f"Row {step} of the accuracy matrix"
    for task in range(step + 1):
        if task >= len(row) or math.isnan(row[task]):
            raise ValueError(f"{where} lacks task {task}. Row i holds the accuracy on tasks 0 to i after step i.")
        if not 0 <= row[task] <= 1:
            raise ValueError(f"{where} holds {row[task]:g}. Accuracies are fractions from 0 to 1, not percent.")


def _refuse_transposed(steps: Sequence[Floats]) -> None:
    """No learner is clearly better at the tasks that are yet to come than at those that it was taught."""
    if len(steps) < 2:
        return
    taught = np.nan_to_num(np.concatenate([row[:step] for step, row in enumerate(steps)]))
    untaught = np.nan_to_num(np.concatenate([row[step + 1 :] for step, row in enumerate(steps)]))
    shrinks = [len(row) for row in steps] == list(range(len(steps), 0, -1))
    if not (shrinks or (taught.size and untaught.size)):
        return
    margin = _CLEAR_LEAD if taught.any() else _LEAD_OVER_NOTHING
    if shrinks or untaught.mean() > taught.mean() + margin:
        raise ValueError(
            "The accuracy matrix looks transposed: it is fuller above its diagonal than below. Row i holds the "
            "accuracy after step i, and column j that on task j. Return its transpose or, if it is right, its np.tril."
        )


def _refuse_renumbered(counts: Floats, tasks: Tasks) -> None:
    """Code that numbers the classes as they are taught answers 0, 1, 2 and so on, whichever they are."""
    taught: set[int] = set()
    for step, task in enumerate(tasks):
        taught.update(task)
        n_answers = counts[step].sum(axis=0)
        low_untaught = [index for index in range(len(taught)) if index not in taught]
        high_new = [index for index in task if index >= len(taught)]
        if high_new and n_answers[low_untaught].sum() > _FAR_MORE * n_answers[high_new].sum():
            raise ValueError(
                f"At step {step}, the confusion counts answer with untaught classes, such as {low_untaught[0]}, and "
                f"hardly with the class {high_new[0]} that it taught. Number rows and columns as `tasks` numbers the "
                "classes, not in the order in which they are taught. If they are, let only taught classes answer."
            )


def _check_whole(counts: Floats) -> None:
    if (odd := ~np.isfinite(counts) | (counts < 0) | (counts != np.round(counts))).any():
        raise ValueError(f"The confusion counts hold {counts[odd][0]:g}. They must be whole numbers of test rows.")


def _checked_counts(counts: Floats, tasks: Tasks) -> Ints:
    _check_whole(counts)
    _refuse_renumbered(counts, tasks)
    n_test, taught = counts.sum(axis=2), list[int]()
    for step, task in enumerate(tasks):
        taught += task
        if uneven := [index for index in taught if not 0 < n_test[step, index] == n_test[-1, index]]:
            raise ValueError(
                f"The confusion counts give class {uneven[0]} {n_test[step, uneven[0]]:g} test rows at step {step}, "
                f"and {n_test[-1, uneven[0]]:g} at the last. A taught class needs the same rows at every step, and at "
                "least one. The true class comes first, and the answer second."
            )
    return counts.astype(np.int64)
