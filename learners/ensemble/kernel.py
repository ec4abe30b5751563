"""Distances and RBF kernel values, computed once for many members, and an SVM that votes from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.svm import SVC


class Comparison:
    """Matrices with one row per `pool` row and one column per row of `X`, each computed on first use.

    >>> Comparison(np.array([[0.0], [1.0]]), np.array([[3.0]]), gamma=1.0).squared_distances.tolist()
    [[9.0], [4.0]]
    """

    def __init__(self, pool: np.ndarray, X: np.ndarray, gamma: float | None) -> None:
        self.pool, self.X, self.gamma = pool, X, gamma

    @cached_property
    def squared_distances(self) -> np.ndarray:
        # Measuring from one of the rows keeps the dot-product form accurate far from the origin, and exact on integers.
        pool, X = self.pool - self.pool[0], self.X - self.pool[0]
        distances = (-2 * pool) @ X.T
        distances += np.einsum("ij,ij->i", pool, pool)[:, None]
        distances += np.einsum("ij,ij->i", X, X)
        return np.maximum(distances, 0, out=distances)

    @cached_property
    def kernel(self) -> np.ndarray:
        assert self.gamma is not None
        exponents = self.squared_distances * -self.gamma
        return np.exp(exponents, out=exponents)


@dataclass(frozen=True)
class KernelVoter:
    """A fitted `SVC`'s one-against-one vote as matrix products, which is far faster than LIBSVM's row-by-row loop."""

    coefficients: list[np.ndarray]  # per class: other classes × its support vectors
    intercepts: np.ndarray  # per pair of classes

    @classmethod
    def of(cls, svm: SVC) -> "KernelVoter":
        sign = -1.0 if len(svm.classes_) == 2 else 1.0  # scikit-learn flips LIBSVM's sign for two classes
        return cls(np.split(sign * svm.dual_coef_, np.cumsum(svm.n_support_)[:-1], axis=1), sign * svm.intercept_)

    def vote(self, kernel: np.ndarray, kept: list[np.ndarray]) -> np.ndarray:
        """Per column, the winning class's position. `kept` lists rows of `kernel` per class, support vectors first."""
        by_class = zip(self.coefficients, kept, strict=True)
        parts = np.stack([weights @ kernel[rows[: weights.shape[1]]] for weights, rows in by_class])
        n_classes = len(kept)
        wins = np.zeros((n_classes, kernel.shape[1]), dtype=np.intp)
        intercepts = np.split(self.intercepts, np.cumsum(np.arange(n_classes - 1, 1, -1)))
        for first, intercept in enumerate(intercepts):
            first_wins = parts[first, first:] + parts[first + 1 :, first] + intercept[:, None] > 0
            wins[first] += first_wins.sum(axis=0)
            wins[first + 1 :] += ~first_wins
        return wins.argmax(axis=0)
