"""The fitted steps as one function from unfitted rows to features."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from learners.arrays import blocks_of, kernel
from sweeps.common.arrays import Floats, Ints
from sweeps.features.fitting.moments import Moments

_NO_VARIANCE = 1e-12  # as a share of the first component's


class Components(NamedTuple):
    """The result of PCA. `axes` has a column for each component."""

    centre: Floats
    axes: Floats

    @classmethod
    def of(cls, X: Floats, count: int) -> Self:
        """Exact PCA. Each axis points to the side of its largest entry, so that no solver's sign shows.

        Too few rows may vary in fewer directions than `count`. The other axes are then zero.
        """
        centre = X.mean(axis=0)
        X = X - centre
        width = X.shape[1]
        if 2 * len(X) >= width:
            from scipy.linalg import eigh

            variances, axes = eigh(X.T @ X, subset_by_index=(max(0, width - count), width - 1))
            variances, axes = variances[::-1], axes[:, ::-1]
        else:
            _, lengths, rows = np.linalg.svd(X, full_matrices=False)
            variances, axes = lengths**2, rows.T
        n_found = int((variances[:count] > _NO_VARIANCE * variances[0]).sum())
        axes = axes[:, :n_found]
        signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(n_found)])
        return cls(centre, np.pad(axes * signs, ((0, 0), (0, count - n_found))))

    def turned_towards(self, earlier: "Components") -> Self:
        """The same subspace, with the axes that lie nearest to the earlier ones, so that learnt weights still fit."""
        overlaps = self.axes.T @ earlier.axes
        # Where the earlier axes leave the choice open, the small term makes it: the axes then stay as they are.
        left, _, right = np.linalg.svd(overlaps + 1e-6 * np.eye(len(overlaps)))
        return self._replace(axes=self.axes @ (left @ right))

    def project(self, X: Floats) -> Floats:
        return (X - self.centre) @ self.axes


@dataclass(eq=False, slots=True)
class Transform:
    """Calling it gives the features of unfitted rows, as a new array."""

    fills: Floats
    shifts: Floats
    spreads: Floats  # infinite for a category that has not been met
    components: Components | None = None

    def __call__(self, X: Floats) -> Floats:
        return self.through(np.ascontiguousarray(X), np.empty(X.shape))

    def through(self, X: Floats, scaled: Floats) -> Floats:
        """The features of `X`. Its scaled rows are written into `scaled`, which may be `X` itself."""
        _scale_rows(X, self.fills, self.shifts, self.spreads, scaled)
        return self.components.project(scaled) if self.components else scaled

    def without_unmet_categories(self, X: Floats) -> Floats:
        """The features, without the columns that are zero because their categories have not been met."""
        features = self(X)
        is_met = np.isfinite(self.spreads)
        return features if self.components or is_met.all() else features[:, is_met]


@kernel
def _scale_rows(X: Floats, fills: Floats, shifts: Floats, spreads: Floats, scaled: Floats) -> None:
    for t in range(len(X)):
        for j in range(X.shape[1]):
            value = fills[j] if math.isnan(X[t, j]) else X[t, j]
            scaled[t, j] = (value - shifts[j]) / spreads[j]


@dataclass(frozen=True, eq=False)
class Fitting:
    """What is to be fitted. Unfitted rows hold `n_numbers` numbers, with NaN for missing, and then unscaled columns."""

    width: int
    n_numbers: int
    gaps: Ints  # the columns that have missing values
    scale: str
    n_components: int | None

    @property
    def n_features(self) -> int:
        return self.n_components or self.width

    def new_moments(self) -> Moments:
        return Moments(self.width, self.n_numbers, self.scale)

    def scaling(self, moments: Moments) -> Transform:
        """All steps but PCA."""
        return Transform(*moments.scales())

    def on(self, X: Floats) -> Transform:
        """All steps, fitted on these rows."""
        moments = self.new_moments()
        for block in blocks_of(*X.shape):
            moments.add(X[block])
        scaling = self.scaling(moments)
        if not self.n_components:
            return scaling
        return replace(scaling, components=Components.of(scaling(X), self.n_components))
