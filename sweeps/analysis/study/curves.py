"""Mean and spread of the error curves in one pass, in memory that does not grow with the number of trials.

Curves are lined up by samples taught, at the points where every trial was scored; a trial that stopped early keeps its
last error. Where that leaves no more points than there are steps, they are lined up by step ends.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweeps.analysis.lines import Line
from sweeps.analysis.statistics import TIE, Estimate
from sweeps.analysis.study.chunks import Chunk, ChunkReader
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.common.arrays import Floats

MAX_GREY = 100
_ORDERS_FOR_INTERVAL = 200
_POINTS_FOR_INTERVAL = 60


@dataclass(frozen=True)
class Curves:
    """The mean and spread of one cohort's curves over its orders."""

    mean: Line
    spread: Line  # NaN with one order
    sensitivity: Estimate
    by_step: bool
    grey: list[Line]
    of_order: dict[str, Line]  # the named orders and the extremes, by id


def summarise_curves(
    reader: ChunkReader,
    cohorts: Sequence[Cohort],
    columns: tuple[str, str],
    every: int | None,
    keep: Callable[[Chunk], Chunk] = lambda chunk: chunk,
) -> dict[Cohort, Curves]:
    """`columns` are those of progress and of the error. `every` is the samples between scores, if there is one."""
    by_samples, column = columns[0] == "n_samples", columns[1]
    tallies = {cohort: _Tally(cohort, column, every if by_samples else None, by_samples) for cohort in cohorts}
    keepers = {row: tally for tally in tallies.values() for row in tally.wanted}
    wanted = np.zeros(len(reader.seed_of), dtype=bool)
    wanted[list(keepers)] = True
    for chunk in map(keep, reader.curves(*columns)):
        for cohort, share in reader.by_cohort(chunk):
            if cohort in tallies:
                tallies[cohort].add(share, reader.seed_of[share.trials])
        for number in np.flatnonzero(wanted[chunk.trials]):
            rows = slice(chunk.ends[number] - chunk.lengths[number], chunk.ends[number])
            row = int(chunk.trials[number])
            keepers[row].keep(row, Line(chunk.columns["x"][rows], chunk.columns[column][rows]))
    return {cohort: tally.result() for cohort, tally in tallies.items()}


class _Moments:
    """Per learner seed, the running mean and sum of squared deviations at the points that all trials share."""

    def __init__(self, points: NDArray, n_seeds: int) -> None:
        self.points = points
        self._counts = np.zeros(n_seeds)
        self._means = np.zeros((n_seeds, len(points)))
        self._squares = np.zeros((n_seeds, len(points)))

    def add(self, chunk: Chunk, key: str, column: str, seeds: NDArray[np.intp]) -> None:
        curves = self._line_up(chunk, chunk.columns[key], chunk.columns[column])
        for seed in np.unique(seeds):
            block = curves[seeds == seed]
            mean = block.mean(axis=0)
            block -= mean
            gap, before = mean - self._means[seed], self._counts[seed]
            self._counts[seed] += len(block)
            weight = len(block) / self._counts[seed]
            self._means[seed] += gap * weight
            self._squares[seed] += np.einsum("ij,ij->j", block, block) + np.square(gap) * before * weight

    def mean(self) -> Floats:
        return np.average(self._means, axis=0, weights=self._counts)

    def spread(self, ddof: int) -> Floats:
        enough = self._counts > 1
        if not enough.any():
            return np.full(len(self.points), np.nan)
        spread = np.sqrt(self._squares[enough] / (self._counts[enough, None] - ddof)).mean(axis=0)
        return np.where(spread > TIE, spread, 0.0)

    def _line_up(self, chunk: Chunk, keys: NDArray, errors: Floats) -> Floats:
        """A row per trial and a column per point, after dropping the points at which a running trial has no score."""
        shape = (len(chunk.trials), len(self.points))
        if (chunk.lengths == shape[1]).all() and (keys.reshape(shape) == self.points).all():
            return errors.reshape(shape)
        limit = int(max(keys.max(), self.points.max())) + 1
        running = shape[0] - np.searchsorted(np.sort(keys[chunk.ends - 1]), self.points)
        shared = np.bincount(keys, minlength=limit)[self.points] == running
        self.points, self._means, self._squares = self.points[shared], self._means[:, shared], self._squares[:, shared]
        offsets = np.arange(shape[0]) * limit
        wanted = offsets[:, None] + self.points
        return errors[np.searchsorted(np.repeat(offsets, chunk.lengths) + keys, wanted, side="right") - 1]


class _Tally:
    def __init__(self, cohort: Cohort, column: str, every: int | None, by_samples: bool) -> None:
        self._cohort, self._column, self._every = cohort, column, every
        self._n_seeds = cohort.trials["repeat"].nunique()
        lengths = cohort.trials["n_samples"] if by_samples else [sum(cohort.task_sizes)]
        self._shortest, self._longest = int(np.min(lengths)), int(np.max(lengths))
        n_steps = max(1, len(cohort.task_sizes))
        self._by_samples: _Moments | None = None
        self._by_step = _Moments(np.arange(1, n_steps + 1), self._n_seeds)
        self._step_samples = np.zeros(n_steps + 1)

        self._sampled = cohort.trials.index[~cohort.trials["order_id"].duplicated()][:_ORDERS_FOR_INTERVAL].tolist()
        self._notable = [*cohort.named, *cohort.extremes]
        self._grey_rows = set(self._sampled[:MAX_GREY])
        self._whole_rows = {row for order in self._notable for row in order.rows.tolist()}
        self.wanted = {*self._sampled, *self._whole_rows}
        self._probes = (np.arange(_POINTS_FOR_INTERVAL) + 0.5) / _POINTS_FOR_INTERVAL * self._longest
        self._grey: dict[int, Line] = {}
        self._whole: dict[int, Line] = {}
        self._at_probes: dict[int, Floats] = {}
        self._at_steps: dict[int, Floats] = {}

    def add(self, chunk: Chunk, seeds: NDArray[np.intp]) -> None:
        if self._by_samples is None:
            self._by_samples = _Moments(self._candidates(chunk.columns["x"][: chunk.lengths[0]]), self._n_seeds)
        self._by_samples.add(chunk, "x", self._column, seeds)

        ends = chunk.step_ends()
        self._by_step.add(ends, "step", self._column, seeds)
        self._step_samples += np.bincount(ends.columns["step"], ends.columns["x"], len(self._step_samples))
        for number in np.flatnonzero(np.isin(ends.trials, self._sampled)):
            errors = ends.columns[self._column][ends.ends[number] - ends.lengths[number] : ends.ends[number]]
            self._at_steps[int(ends.trials[number])] = errors.copy()

    def keep(self, row: int, line: Line) -> None:
        self._at_probes[row] = line.at(self._probes)
        if row in self._grey_rows:
            self._grey[row] = line.thinned()
        if row in self._whole_rows:
            self._whole[row] = Line(line.x.copy(), line.y.copy())

    def result(self) -> Curves:
        assert self._by_samples is not None
        by_step = len(self._by_samples.points) <= len(self._by_step.points)
        moments, sample = (self._by_step, self._at_steps) if by_step else (self._by_samples, self._at_probes)
        x = self._step_samples[moments.points] / len(self._cohort.trials) if by_step else moments.points
        spread = moments.spread(ddof=int(not self._cohort.is_population))
        return Curves(
            mean=Line(x, moments.mean()),
            spread=Line(x, spread),
            sensitivity=self._cohort.with_interval(spread.mean().item(), np.array([sample[r] for r in self._sampled])),
            by_step=by_step,
            grey=[self._grey[row] for row in self._sampled[:MAX_GREY]],
            of_order={order.order_id: self._mean_line(order) for order in self._notable},
        )

    def _candidates(self, first: NDArray) -> NDArray:
        """Points that hold all the shared ones, whichever trial came first."""
        every = self._every or self._longest
        later = np.append(np.arange(every, self._longest, every), self._longest)
        return np.union1d(first[first < self._shortest], later[later >= self._shortest])

    def _mean_line(self, order: NamedOrder) -> Line:
        lines = [self._whole[row] for row in order.rows.tolist()]
        x = np.unique(np.concatenate([line.x for line in lines]))
        return Line(x, np.mean([line.at(x) for line in lines], axis=0)).thinned()
