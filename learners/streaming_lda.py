"""Linear discriminant analysis from exact running statistics: the control that ends alike under every order."""

from abc import abstractmethod
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dsyrk
from scipy.special import softmax

from learners.arrays import Floats, Ints
from learners.base import IncrementalClassifier
from learners.model import Model, Rule
from learners.running_statistics import Arrivals, Spread
from learners.sklearn_private import Interval

# A ridge below this share of the scatter would drown in its rounding errors, and is raised to it.
RIDGE_FLOOR = 1e-12
# The scatter and its factor are square in the features: 0.8 GB each at this limit.
MOST_FEATURES = 10_000
RIDGES = Interval(Real, 1e-100, None, closed="left")


class StreamingLDA(IncrementalClassifier):
    """Predicts the nearest class mean in the metric of the pooled within-class scatter plus a ridge.

    Classes have equal priors. Neither the order of the rows nor how they are split into calls matters.

    Parameters
    ----------
    ridge : float, default=10.0
        Added to the diagonal of the scatter. The scatter is a sum over rows, so the ridge fades as they accumulate.

    Examples
    --------
    >>> X = [[-9.0, 0.0], [9.0, 0.0], [-3.0, 4.0], [15.0, 4.0]]
    >>> StreamingLDA().fit(X, ["a", "a", "b", "b"]).predict([[9.0, 1.0]]).tolist()
    ['a']
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {"ridge": [RIDGES]}

    def __init__(self, ridge: float = 10.0) -> None:
        self.ridge = ridge

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class of `classes_`, for each row, if classes are Gaussians of one covariance."""
        return softmax(self._class_scores(X), axis=1)

    def _score_scale(self) -> float:
        """From the scatter to the covariance."""
        return max(1.0, float(self._model.statistics.counts.sum()) - len(self.classes_))

    def _new_model(self, n_classes: int, n_features: int) -> "ScatterModel":
        return ScatterModel(n_classes, n_features, ridge=self.ridge)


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
