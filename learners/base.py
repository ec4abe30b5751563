"""The scikit-learn face that the linear learners share: validation, labels, and one update for both ways to fit."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from learners.arrays import Floats, Ints
from learners.model import Model, check_magnitude
from learners.sklearn_private import validate_parameters


class IncrementalClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Learns rows one by one, in the order given. `classes_` holds the labels taught so far, sorted."""

    classes_: NDArray

    @abstractmethod
    def _new_model(self, n_classes: int, n_features: int) -> Model: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, then make one pass over the rows."""
        if self.__sklearn_is_fitted__():
            del self.classes_
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more rows. New labels may arrive in any call.

        `classes` is never needed. If given, it must cover `y`; declaring a class does not teach it.
        """
        validate_parameters(self)
        first = not self.__sklearn_is_fitted__()
        rows, labels = validate_data(self, X, y, reset=first, dtype=np.float64)
        check_magnitude(rows)
        if (kind := type_of_target(labels, input_name="y", raise_unknown=True)) == "continuous":
            raise ValueError(f"Unknown label type: {kind}. Labels must be whole numbers or text.")
        present = np.unique(labels)
        if classes is not None and len(undeclared := np.setdiff1d(present, np.asarray(classes))):
            raise ValueError(f"y holds labels that are not in classes: {undeclared.tolist()}.")
        if first:
            self._model = self._new_model(len(present), rows.shape[1])
            self.classes_ = present
        else:
            self._add_classes(present)
            self._model.configure(**self.get_params(deep=False))
        self._model.learn(rows, np.searchsorted(self.classes_, labels), np.arange(len(rows)))
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        """The taught class with the highest score for each row."""
        classes, scores = self._scores(X)
        return self.classes_[classes[scores.argmax(axis=1)]]

    def _scores(self, X: ArrayLike) -> tuple[Ints, Floats]:
        """Positions in `classes_`, and a column of scores for each."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        check_magnitude(rows)
        rule = self._model.rule()
        return rule.classes, rule.scores(rows)

    def _add_classes(self, present: NDArray) -> None:
        if set(present.tolist()) <= set(self.classes_.tolist()):
            return
        merged = unique_labels(self.classes_, present)  # refuses a mix of numbers and text
        self._model.widen(np.searchsorted(merged, self.classes_), len(merged))
        self.classes_ = merged

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")
