"""The one training loop: start or resume, and then learn, predict and perhaps save, one stretch of rows at a time."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.logbook import recording
from sweeps.execution.checkpoints import Checkpoint
from sweeps.features.fitting.so_far import load_kernels
from sweeps.training.learner import Adapter, Learner
from sweeps.training.replay import BalancedBuffer
from sweeps.training.runs import Run, RunResult, TrainingData
from sweeps.training.snapshots import read_snapshot, write_no_snapshot, write_snapshot
from sweeps.training.stretches import Stretch, Stretches, stretches_of


def train(
    learner: Learner, data: TrainingData, runs: Sequence[Run], checkpoint: Checkpoint | None = None
) -> list[RunResult]:
    """Train a new estimator for each run, and return what each predicted on the test rows.

    A result depends on the learner, the data and its own run alone: never on the other runs, or on an interruption.
    """
    checkpoint = checkpoint or Checkpoint()
    results: dict[int, RunResult] = {}
    for positions in _groups(learner, data, runs):
        of_group = checkpoint.finished_result()
        if of_group is None:
            of_group = _train_group(learner, data, [runs[position] for position in positions], checkpoint)
            checkpoint.add_result(of_group)
            n_finished = len(results) + len(positions)
            if n_finished < len(runs) and checkpoint.is_due():
                checkpoint.report(learner.family, f"{n_finished:,}/{len(runs):,} steps", write_no_snapshot)
        results.update(zip(positions, of_group, strict=True))
    return [results[position] for position in range(len(runs))]


def warm_up(learner: Learner, *, fits_features: bool) -> None:
    """Do the imports and the compiling that `train` needs, outside any trial's time."""
    learner.builder.warm_up()
    if fits_features:
        load_kernels()


@dataclass
class _State:
    """All that changes while a group of runs trains. A checkpoint saves it whole."""

    adapter: Adapter
    stretches: Stretches
    buffers: list[BalancedBuffer]  # one for each run, or none without replay
    results: list[RunResult]

    @classmethod
    def at_start(cls, learner: Learner, estimator: object, data: TrainingData, runs: Sequence[Run]) -> Self:
        adapter = learner.adapter.start(learner, estimator, data, runs)
        buffers = [BalancedBuffer(data.y_train, learner.replay, run.seed) for run in runs if learner.replay]
        results = [RunResult(run.sequence, times_right=np.zeros(len(data.y_test), np.int64)) for run in runs]
        return cls(adapter, stretches_of(runs, data.y_train, learner.batch_size, adapter), buffers, results)


def _train_group(learner: Learner, data: TrainingData, runs: Sequence[Run], checkpoint: Checkpoint) -> list[RunResult]:
    with recording(len(runs)) as logged, learner.built(runs[0]) as estimator:
        state = read_snapshot(checkpoint.take_state(), learner, data, runs)
        if state is None:
            state = _State.at_start(learner, estimator, data, runs)
            for result, logbook in zip(state.results, logged.logbooks, strict=True):
                result.logbook = logbook
        adapter = state.adapter
        logged.logbooks = [result.logbook for result in state.results]
        logged.runs_at_work = adapter.runs_at_work

        while not state.stretches.is_finished:
            stretch = state.stretches.next()
            if stretch.step_rows:
                adapter.begin_step(stretch.step_rows)
            start = time.perf_counter()
            if runs[0].tests_before_learning and not (stretch.is_first or adapter.tests_itself):
                for result, is_wrong in zip(state.results, adapter.is_wrong(stretch.rows), strict=True):
                    result.wrong_before_learning.append(is_wrong)
            hits = _learn_and_score(state, stretch, data.y_test, learner.rows_per_sample)
            state.stretches.record(hits, time.perf_counter() - start)
            if not state.stretches.is_finished and checkpoint.is_due():
                write_state = partial(write_snapshot, state, learner, data, runs)
                checkpoint.report(learner.family, state.stretches.progress(), write_state)

        state.stretches.add_to(state.results)
        adapter.add_to(state.results)
        return state.results


def _learn_and_score(state: _State, stretch: Stretch, y_test: Ints, rows_per_sample: int) -> list[list[int]]:
    """Returns the hits at each of the stretch's scores, with one number for each run."""
    adapter = state.adapter
    rows = stretch.rows
    if state.buffers:
        rows = [buffer.with_replayed(new) for buffer, new in zip(state.buffers, rows, strict=True)]
    if adapter.counts_hits:
        stops = stretch.stops[:-1] if stretch.ends_step else stretch.stops
        hits = adapter.learn_and_count(rows[0], stops * rows_per_sample)[:, None].tolist()
        if not stretch.ends_step:
            if stretch.prefix:
                _keep_prefix(state, stretch, adapter.predict())
            return hits
    else:
        adapter.learn(rows)
        hits = [[0] * len(rows)] * (len(stretch.stops) - 1)  # it has several stops only where there are no test rows
    if not (stretch.ends_step or len(y_test)):
        return [*hits, [0] * len(rows)]

    predictions = adapter.predict()
    is_right = predictions == y_test
    for result, own in zip(state.results, is_right, strict=True):
        result.times_right += own
    if stretch.prefix:
        _keep_prefix(state, stretch, predictions)
    if stretch.ends_step:
        adapter.end_step(predictions)
        for result, own in zip(state.results, predictions, strict=True):
            result.predictions.append(own.astype(np.int16))
    return [*hits, is_right.sum(axis=1).tolist()]


def _keep_prefix(state: _State, stretch: Stretch, predictions: Ints) -> None:
    for result, own in zip(state.results, predictions, strict=True):
        result.after_prefix[stretch.prefix] = own.astype(np.int16)


def _groups(learner: Learner, data: TrainingData, runs: Sequence[Run]) -> Iterator[list[int]]:
    """The positions of the runs that train together. Most are alone."""
    is_alone = len(runs) == 1 or any(run.keeps_model for run in runs)
    width = 1 if is_alone else learner.adapter.width(learner, data)
    by_shape: dict[object, list[int]] = {}
    for position, run in enumerate(runs):
        by_shape.setdefault(_shape(learner, run), []).append(position)
    for positions in by_shape.values():
        for start in range(0, len(positions), width):
            yield positions[start : start + width]


def _shape(learner: Learner, run: Run) -> object:
    """What the runs of a group must share: their number of steps and, if they are taught in batches, those too."""
    step_ends = run.sequence.step_ends
    if learner.batch_size is None:
        return len(step_ends)
    return step_ends.tobytes(), run.every, run.keeps_prefixes
