"""The features of one training run, fitted on the rows that it has been given so far."""

import bisect
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from learners.arrays import blocks_of
from sweeps.common.arrays import Floats, Ints
from sweeps.features.fitting.transform import Components, Fitting, Transform

# Scaling the test rows costs far more than a compiled learner's score, so dense scores share one scale for a while.
_MOST_ROWS_BETWEEN_REFRESHES = 100
_CACHED_PCA_BYTES = 2**26


class ComponentCache:
    """The PCA of sets of training rows. Many orders of classes or domains pass through the same sets."""

    def __init__(self, fitting: Fitting, X: Floats) -> None:
        self._fitting = fitting
        self._X = X
        bytes_of_one = 8 * (fitting.width * fitting.n_features + len(X))

        @lru_cache(_CACHED_PCA_BYTES // bytes_of_one)
        def fit(sorted_rows: bytes) -> Components | None:
            return fitting.on(X[np.frombuffer(sorted_rows, np.int64)]).components

        self._fit = fit

    def __reduce__(self) -> tuple[type, tuple[Fitting, Floats]]:
        return type(self), (self._fitting, self._X)

    def of(self, rows: Ints) -> Components:
        """The rows are sorted, so that the result does not depend on which run asks first."""
        components = self._fit(np.sort(rows).astype(np.int64).tobytes())
        assert components is not None
        return components


class FeaturesSoFar:
    """`X` holds the unfitted training rows. `step_ends` are the numbers of rows at which everything is refitted.

    `pca` is None if the fitting has no PCA.
    """

    def __init__(self, fitting: Fitting, X: Floats, step_ends: Sequence[int], pca: ComponentCache | None) -> None:
        self.fitting = fitting
        self._X = X
        self._pca = pca
        self._step_ends = step_ends
        self._moments = fitting.new_moments()
        self._given: list[Ints] = []
        self._components: Components | None = None
        if fitting.n_components:
            self._components = Components(np.zeros(fitting.width), np.zeros((fitting.width, fitting.n_components)))
        self._n_rows_of_components = 0
        self._present: Transform | None = None
        self._for_scores: Transform | None = None
        self._n_rows_of_scores = 0

    @property
    def n_rows(self) -> int:
        return self._moments.n_rows

    def add(self, rows: Ints) -> None:
        """Count these rows in, all at once."""
        if len(rows):
            for block in blocks_of(len(rows), self.fitting.width):
                self._moments.add(self._X[rows[block]])
            self._note(rows)

    def add_one_by_one(self, rows: Ints, stride: int) -> Floats:
        """The rows' features, each as they stand once that row is counted in. Only every `stride`-th row is new."""
        X = self._X[rows]
        if not len(rows):
            return np.empty((0, self.fitting.n_features))
        if not self._components:
            self._moments.add_and_scale(X, stride)
            self._note(rows[::stride])
            return X
        projected = np.empty((len(rows), self.fitting.n_features))
        start = 0
        while start < len(rows):
            part = slice(start, start + stride * self._count_until_pca())
            self._moments.add_and_scale(X[part], stride)
            projected[part] = self._components.project(X[part])
            self._note(rows[part][::stride])
            start = part.stop
        return projected

    def present(self) -> Transform:
        """With the statistics of all rows so far. Within a step, its components may be those of half as many."""
        if self._present is None:
            scaling = self.fitting.scaling(self._moments)
            self._present = replace(scaling, components=self._components) if self._components else scaling
        return self._present

    def for_scores(self) -> Transform:
        """What the test rows are scored with now. It stays the same object until it is due to be refreshed."""
        if self._for_scores is None or self.n_rows >= self._next_refresh(self._n_rows_of_scores):
            self._for_scores = self.present()
            self._n_rows_of_scores = self.n_rows
        return self._for_scores

    def refreshes_among(self, counts: Ints) -> list[int]:
        """If scores are taken at these numbers of rows, the positions of those at which `for_scores` will change."""
        positions: list[int] = []
        position = int(counts.searchsorted(self._next_refresh(self._n_rows_of_scores)))
        while position < len(counts):
            positions.append(position)
            position = int(counts.searchsorted(self._next_refresh(counts[position])))
        return positions

    def variance(self, transform: Transform) -> float:
        """The mean squared distance of the rows so far from their mean, once they are scaled."""
        return float((self._moments.variances / np.square(transform.spreads)).sum())

    def _next_refresh(self, latest: int) -> int:
        """The number of rows from which a score gets new statistics, if those of `latest` rows are in use."""
        return min(latest + max(1, min(latest, _MOST_ROWS_BETWEEN_REFRESHES)), self._next_step_end(latest))

    def _count_until_pca(self) -> int:
        """PCA is refitted at each step's end, and whenever the rows have doubled."""
        return min(max(1, 2 * self._n_rows_of_components), self._next_step_end(self.n_rows)) - self.n_rows

    def _next_step_end(self, n_rows: int) -> int:
        position = bisect.bisect_right(self._step_ends, n_rows)
        return self._step_ends[position] if position < len(self._step_ends) else sys.maxsize

    def _note(self, rows: Ints) -> None:
        self._present = None
        if not (self._pca and self._components):
            return
        self._given.append(rows)
        if self.n_rows in self._step_ends or self.n_rows >= 2 * self._n_rows_of_components:
            latest = self._pca.of(np.concatenate(self._given))
            self._components = latest.turned_towards(self._components) if self._n_rows_of_components else latest
            self._n_rows_of_components = self.n_rows


class RawUnits:
    """Rows in a form of which every transform is an affine function, so that sums over them can be transformed later.

    A missing value is 0, and has a 1 in a column of its own. Imputing adds that column times the mean.
    """

    def __init__(self, fitting: Fitting) -> None:
        self.width = fitting.width + len(fitting.gaps)
        self._gaps = fitting.gaps
        # A column with gaps is measured from its first value. Far from zero, its sums would lose their digits.
        self._origins = np.full(len(fitting.gaps), np.nan)

    def of(self, X: Floats) -> Floats:
        if not len(self._gaps):
            return X
        values = X[:, self._gaps]
        is_missing = np.isnan(values)
        first_values = values[is_missing.argmin(axis=0), np.arange(len(self._gaps))]
        self._origins = np.where(np.isnan(self._origins), first_values, self._origins)
        raw = np.hstack([X, is_missing])
        raw[:, self._gaps] = np.where(is_missing, 0.0, values - self._origins)
        return raw

    @property
    def _known_origins(self) -> Floats:
        return np.where(np.isnan(self._origins), 0.0, self._origins)

    def linear_part(self, transform: Transform, raw: Floats) -> Floats:
        width = len(transform.shifts)
        scaled = raw[:, :width] / transform.spreads
        if len(self._gaps):
            fills = transform.fills[self._gaps] - self._known_origins
            scaled[:, self._gaps] += raw[:, width:] * (fills / transform.spreads[self._gaps])
        return scaled @ transform.components.axes if transform.components else scaled

    def offset(self, transform: Transform) -> Floats:
        origin = np.zeros((1, len(transform.shifts)))
        origin[0, self._gaps] = self._known_origins
        return transform(origin)[0]


@cache
def load_kernels() -> None:
    """Compile or load the kernels that fit features, so that no trial's time limit has to cover that."""
    X = np.eye(2)
    fitting = Fitting(2, 2, np.empty(0, np.int64), "standard", None)
    so_far = FeaturesSoFar(fitting, X, [], None)
    so_far.add(np.array([0]))
    so_far.add_one_by_one(np.array([1]), stride=1)
    so_far.add(np.array([0]))
    so_far.present()(X)
    X.flags.writeable = False  # as Ray hands out arrays
    so_far.present()(X)
