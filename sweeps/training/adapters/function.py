"""A user's function, which trains and scores on data of its own: `run` for a whole order, or `step` for one step."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.adapters import reported_scores
from sweeps.training.building.factory import RunFunction, StepFunction
from sweeps.training.learner import Adapter, Learner
from sweeps.training.runs import Run, RunResult, TrainingData

_MOST_FILES = 1000  # that are watched for a state


class _FunctionAdapter(Adapter):
    """The function is given a run's classes or domains and its seed, and none of the sweep's rows."""

    batch_size = None

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        [run] = runs
        self._function = estimator.function
        self._params = estimator.params
        self._seed = run.seed
        self._tasks = run.units
        self._names = [data.domain_names[unit] for [unit] in run.units] if data.domain_names else []
        self._named_scores = data.named_scores
        self._no_predictions = np.full((1, len(data.y_test)), -1)

    def predict(self) -> Ints:
        return self._no_predictions

    def _task(self, step: int) -> str | list[int]:
        """A step's task as the function is given it: a domain's name, or a new list of class indices."""
        return self._names[step] if self._names else [int(index) for index in self._tasks[step]]


class RunFunctionAdapter(_FunctionAdapter):
    """The whole order is one call, so there is nothing to save between its steps."""

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return isinstance(estimator, RunFunction)

    def learn(self, rows: Sequence[Ints]) -> None:
        """The call comes at the end."""

    def add_to(self, results: Sequence[RunResult]) -> None:
        answer = self._function(list(map(self._task, range(len(self._tasks)))), self._seed, **self._params)
        if self._named_scores:
            results[0].reported = reported_scores.named_scores_of_run(answer, len(self._tasks), self._named_scores)
        else:
            results[0].reported = reported_scores.class_scores_of_run(answer, self._tasks)


class StepFunctionAdapter(_FunctionAdapter):
    """It keeps the state that the function hands from one step to the next."""

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return isinstance(estimator, StepFunction)

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        super().__init__(learner, estimator, data, runs)
        self._state: Any = None
        self._scores: list[Floats | None] = []
        self._saved_files: dict[str, tuple[int, int]] = {}  # that the state named at the checkpoint it resumed from

    def __getstate__(self) -> dict[str, Any]:
        files = itertools.islice(_files_named_by(self._state), _MOST_FILES)
        return vars(self) | {"_saved_files": {file: _size_and_time(file) for file in files}}

    def learn(self, rows: Sequence[Ints]) -> None:
        self._refuse_changed_files()
        step = len(self._scores)
        answer = self._function(self._state, self._task(step), self._seed, **self._params)
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise ValueError(f"The function returned {answer!r:.80}. It must return a tuple of its state and scores.")
        self._state, scores = answer
        if self._named_scores:
            self._scores.append(
                reported_scores.named_scores_of_step(scores, step, len(self._tasks), self._named_scores)
            )
        else:
            self._scores.append(reported_scores.class_scores_of_step(scores, step, self._tasks))

    def add_to(self, results: Sequence[RunResult]) -> None:
        if self._names:
            results[0].reported = np.array(self._scores)
        else:
            results[0].reported = reported_scores.class_scores_of_run(self._scores, self._tasks)

    def _refuse_changed_files(self) -> None:
        """A later step may have overwritten a file of the state, and another node may lack it."""
        saved, self._saved_files = self._saved_files, {}
        for file, stamp in saved.items():
            if not Path(file).is_file() or _size_and_time(file) != stamp:
                raise ValueError(f"its state names {file}, which has changed or is not on this node.")


def _files_named_by(state: Any) -> Iterator[str]:
    """The files at or below the paths that a state is, or that it holds directly."""
    if isinstance(state, Mapping):
        parts = list(state.values())
    elif isinstance(state, list | tuple):
        parts = list(state)
    else:
        parts = [state, *getattr(state, "__dict__", {}).values()]
    for part in parts:
        if not isinstance(part, str | os.PathLike):
            continue
        place = os.fspath(part)
        # Unlike those of pathlib, these functions take any text, however long or odd.
        if os.path.isfile(place):  # noqa: PTH113
            yield place
        elif os.path.isdir(place):  # noqa: PTH112
            yield from (str(path) for path in Path(place).rglob("*") if path.is_file())


def _size_and_time(file: str) -> tuple[int, int]:
    status = Path(file).stat()
    return status.st_size, status.st_mtime_ns
