"""The class means and pooled scatter of streaming LDA."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dsyrk

from learners.arrays import Floats, Ints
from learners.model import Model, Rule
from learners.running_statistics import Arrivals, Spread

# A ridge below this share of the scatter would drown in its rounding errors, and is raised to it.
RIDGE_FLOOR = 1e-12
# The scatter and its factor are square in the features: 0.8 GB each at this limit.
MOST_FEATURES = 10_000


class DiscriminantModel(Model):
    """Scores are minus half a squared distance, in the metric of a within-class scatter plus a ridge."""

    @abstractmethod
    def ridge_at(self, spread: Spread) -> Floats | float: ...

    def typical_score(self, spread: Spread) -> Floats:
        return spread.variance / (self.ridge_at(spread) + spread.within / len(self.statistics.centre))


class ScatterModel(DiscriminantModel):
    ridge: float

    def __init__(self, n_classes: int, n_features: int, **settings: Any) -> None:
        if n_features > MOST_FEATURES:
            raise ValueError(
                f"StreamingLDA takes at most {MOST_FEATURES:,} features, not {n_features:,}. "
                "Reduce them by PCA, or use IncrementalLDAaPCA."
            )
        super().__init__(n_classes, n_features, **settings)
        self.scatter = np.zeros((n_features, n_features), order="F")  # only the upper triangle is kept

    def ridge_at(self, spread: Spread) -> float:
        return self.ridge

    def learn_block(self, X: Floats, codes: Ints) -> Arrivals:
        arrivals = self.admit(X, codes)
        weighted = arrivals.deviations * np.sqrt(1 - 1 / arrivals.class_sizes)[:, None]
        self.scatter = dsyrk(1.0, weighted.T, beta=1.0, c=self.scatter, overwrite_c=True)
        return arrivals

    def cholesky(self) -> Floats:
        """The upper factor of the scatter plus the ridge."""
        ridged, diagonal = self.scatter.copy(order="F"), self.scatter.diagonal()
        np.fill_diagonal(ridged, diagonal + np.maximum(self.ridge, RIDGE_FLOOR * diagonal))
        return cho_factor(ridged, overwrite_a=True, check_finite=False)[0]

    def solve(self, classes: Ints) -> Rule:
        centre = self.statistics.centre.copy()
        means = self.statistics.means[classes] - centre
        weights = cho_solve((self.cholesky(), False), means.T, check_finite=False).T
        return Rule(classes, weights, centre, -0.5 * np.vecdot(weights, means))
