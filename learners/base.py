"""The scikit-learn face that the linear learners share: validation, labels, and one update for both ways to fit."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from learners.arrays import Floats, Ints
from learners.model import Blueprint, Model, Rule, check_magnitude
from learners.sklearn_private import validate_parameters


class IncrementalClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Learns rows one by one, in the order given. `classes_` holds the labels taught so far, sorted."""

    classes_: NDArray

    @abstractmethod
    def _blueprint(self) -> Blueprint: ...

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
            self._model: Model = self._blueprint().build(len(present), rows.shape[1])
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

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each row's score for each class of `classes_`. With two classes, the second score minus the first."""
        scores = _against_first(self._class_scores(X).T).T
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def coef_(self) -> Floats:
        """The weights of the linear rule, with a row for each column of `decision_function`."""
        return _against_first(self._sorted_rule().weights)

    @property
    def intercept_(self) -> Floats:
        """The intercepts of the linear rule."""
        rule = self._sorted_rule()
        return _against_first(rule.offsets_from(np.zeros_like(rule.centre)))

    def go_on_from(self, model: Model) -> Self:
        """Become a model that was trained elsewhere, on class indices."""
        self._model = model
        self.classes_ = np.arange(len(model.statistics.counts))
        self.n_features_in_ = len(model.rule().centre)
        return self

    def _score_scale(self) -> float:
        return 1.0

    def _sorted_rule(self) -> Rule:
        check_is_fitted(self)
        rule, scale = self._model.rule(), self._score_scale()
        order = np.argsort(rule.classes)
        return Rule(rule.classes[order], scale * rule.weights[order], rule.centre, scale * rule.offsets[order])

    def _class_scores(self, X: ArrayLike) -> Floats:
        classes, scores = self._scores(X)
        return self._score_scale() * scores[:, np.argsort(classes)]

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


def _against_first(by_class: Floats) -> Floats:
    """scikit-learn gives two classes one score."""
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class
