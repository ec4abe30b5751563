"""The accuracy matrix, averaged over orders in one pass: by step, and by task where all orders have the same tasks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeps.analysis.study.chunks import Chunk, ChunkReader
from sweeps.analysis.study.cohorts import Cohort
from sweeps.common.arrays import Floats, Ints

_COLUMNS = {
    "class_scores": ["step", "label", "n_test", "accuracy"],
    "domain_scores": ["step", "domain", "n_test", "accuracy"],
    "task_scores": ["step", "task", "accuracy"],
}


class _Mean:
    def __init__(self, *shape: int) -> None:
        self._sums, self._counts = np.zeros((2, *shape))

    def add(self, values: Floats) -> None:
        """One entry along the first axis for each trial. NaN counts for nothing."""
        self._sums += np.nansum(values, axis=0)
        self._counts += np.isfinite(values).sum(axis=0)

    @property
    def value(self) -> Floats:
        return ratio(self._sums, self._counts)


class TaskScores:
    """One cohort's mean accuracies. Steps count from 0, and `tasks` are in the manifest's order."""

    def __init__(self, cohort: Cohort, units: Sequence[str], tasks: Sequence[Sequence[str]]) -> None:
        self._trials, self._units, self._n_steps = cohort.trials, units, len(cohort.task_sizes)
        self._first_units = [units.index(task[0]) for task in tasks]
        self._matrix = _Mean(self._n_steps, self._n_steps)
        self._after, self._final = _Mean(len(tasks), len(tasks)), _Mean(len(tasks), len(tasks))
        self._course, self._taught = _Mean(4, len(tasks)), _Mean(2, self._n_steps)
        self._ddof = int(not cohort.is_population)

    @property
    def matrix(self) -> Floats:
        """After step i, on what step j taught."""
        return self._matrix.value

    @property
    def taught(self) -> tuple[Floats, Floats]:
        """After each step, the accuracy on all tasks so far: its mean over the trials, and its standard deviation."""
        (mean, square), n = self._taught.value, len(self._trials)
        return mean, np.sqrt(np.maximum(square - mean**2, 0) * n / max(1, n - self._ddof))

    @property
    def after(self) -> Floats:
        """Just after task i is taught, on task j."""
        return self._after.value

    @property
    def final_by_step(self) -> Floats:
        """At the end, on task i, if step j taught it."""
        return self._final.value

    @property
    def course(self) -> dict[str, Floats]:
        """Each task's accuracy just `before` and `after` its step and at the `end`, and its `forgetting`."""
        return dict(zip(("before", "after", "end", "forgetting"), self._course.value, strict=True))

    def add(self, chunk: Chunk) -> None:
        steps = steps_of_units(self._trials.loc[chunk.trials], self._units)
        right, tested = self._counts(chunk, steps)
        self._matrix.add(matrices := right / np.where(tested > 0, tested, np.nan))
        taught = np.tril(right).sum(axis=2) / np.maximum(np.tril(tested).sum(axis=2), 1)
        self._taught.add(np.stack([taught, taught**2], axis=1))
        if self._first_units:
            self._follow_tasks(matrices, steps[:, self._first_units])

    def _counts(self, chunk: Chunk, steps: Ints) -> tuple[Floats, Floats]:
        """Right answers and test rows by trial, step and task. A function's class or domain counts as one row."""
        columns, shape = chunk.columns, (len(chunk.trials), self._n_steps, self._n_steps + 1)
        if "task" in columns:
            tasks = columns["task"] - 1
            n_test = np.stack(self._trials["task_sizes"][chunk.trials].to_list())[chunk.owners, tasks]
        else:
            tasks = steps[chunk.owners, columns.get("label", columns.get("domain"))]
            n_test = np.nan_to_num(columns["n_test"], nan=1)
        cells = (chunk.owners * shape[1] + columns["step"] - 1) * shape[2] + tasks
        tested = np.bincount(cells, n_test, np.prod(shape)).astype(float)
        right = np.bincount(cells, np.where(n_test > 0, n_test * columns["accuracy"], 0), np.prod(shape)).astype(float)
        return right.reshape(shape)[:, :, :-1], tested.reshape(shape)[:, :, :-1]

    def _follow_tasks(self, matrices: Floats, step_of: Ints) -> None:
        """`step_of` gives each trial's step for each task."""
        steps, last = np.arange(self._n_steps), self._n_steps - 1
        by_task = np.take_along_axis(matrices, step_of[:, None, :], axis=2)  # trial, step, task
        end = by_task[:, last]
        before, after = (np.take_along_axis(by_task, at[:, None, :], axis=1)[:, 0] for at in (step_of - 1, step_of))
        best = np.where(steps[:last, None] >= step_of[:, None, :], by_task[:, :last], 0).max(axis=1)
        course = np.where(step_of > 0, before, np.nan), after, end, np.where(step_of < last, best - end, np.nan)
        self._course.add(np.stack(course, axis=1))
        self._after.add(np.take_along_axis(by_task, step_of[:, :, None], axis=1))
        self._final.add(np.where(step_of[:, :, None] == steps, end[:, :, None], np.nan))


def summarise_task_scores(
    reader: ChunkReader,
    cohorts: Sequence[Cohort],
    units: Sequence[str],
    tasks: Sequence[Sequence[str]],
    tables: Sequence[str],
) -> dict[Cohort, TaskScores]:
    scores = {cohort: TaskScores(cohort, units, tasks) for cohort in cohorts}
    for table in tables if cohorts else ():
        for chunk in reader.stream(table, _COLUMNS[table]):
            for cohort, share in reader.by_cohort(chunk):
                if cohort in scores:
                    scores[cohort].add(share)
    return scores


def steps_of_units(trials: pd.DataFrame, units: Sequence[str]) -> Ints:
    """For each trial and unit, the step that brings it; the number of steps if none does."""
    sizes = np.stack(trials["task_sizes"].to_list())
    taught = pd.Index(units, dtype=object).get_indexer(
        pd.Index(np.concatenate(trials["units"].to_list()), dtype=object)
    )
    step_of = np.full((len(trials), len(units)), sizes.shape[1])
    trial, step = np.divmod(np.repeat(np.arange(sizes.size), sizes.ravel()), sizes.shape[1])
    step_of[trial, taught] = step
    return step_of


def ratio(sums: Floats, counts: Floats) -> Floats:
    """Rounded, since the last digits of a sum depend on the sequence in which the trials finished."""
    return (sums / np.where(counts > 0, counts, np.nan)).round(12)
