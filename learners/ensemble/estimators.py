"""Learn++ and Learn++.MT as scikit-learn estimators (Erdem, Polikar, Gurgen and Yumusak 2005).

Our departures: dead heats go to the nearest row that a member keeps, and a stage may hold one class. Results depend on
how rows are grouped into stages and on the stages' order, but not on the names of the classes.

>>> model = LearnPPMT(random_state=0).partial_fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
>>> model.partial_fit([[10], [11]], ["c", "c"]).predict([[0.5], [5.5], [12]]).tolist()
['a', 'b', 'c']
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.svm import SVC
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from learners.ensemble.boosting import Booster
from learners.ensemble.growth import best_prefix, held_out, validation_rows
from learners.ensemble.members import Member, compact
from learners.ensemble.training import Trainer
from learners.ensemble.voting import Tally
from learners.sklearn_private import HasMethods, Interval, InvalidParameterError, StrOptions, validate_parameters

Prepare = Callable[[np.ndarray], np.ndarray]


class StagedEnsemble(ClassifierMixin, BaseEstimator):
    """What both methods share: everything but the vote."""

    _preparation: tuple[np.ndarray, Prepare] | None = None  # within `add_prepared_stage`
    _dynamic: ClassVar[bool]
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [HasMethods(["fit", "predict", "get_params"]), None],
        "n_estimators": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "C": [Interval(Real, 0, None, closed="neither")],
        "gamma": [Interval(Real, 0, None, closed="neither"), StrOptions({"scale"})],
        "subset_size": [Interval(Real, 0, 1, closed="right")],
        "replacement": ["boolean"],
        "error_floor": [Interval(Real, 0, 0.5, closed="neither")],
        "dead_heat": [StrOptions({"nearest", "lowest-label"})],
        "n_prototypes": [Interval(Integral, 1, None, closed="left")],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "patience": [Interval(Integral, 1, None, closed="left")],
        "max_estimators": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int | str = 7,
        C: float = 10.0,
        gamma: float | str = "scale",
        subset_size: float = 0.5,
        replacement: bool = False,
        error_floor: float = 1e-4,
        dead_heat: str = "nearest",
        n_prototypes: int = 20,
        validation_fraction: float = 0.2,
        patience: int = 5,
        max_estimators: int = 50,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.C = C
        self.gamma = gamma
        self.subset_size = subset_size
        self.replacement = replacement
        self.error_floor = error_floor
        self.dead_heat = dead_heat
        self.n_prototypes = n_prototypes
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.max_estimators = max_estimators
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, and learn these rows as the first stage."""
        self.__dict__.pop("stages_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn one stage. `classes` is never needed. If given, it must cover `y`, and teaches nothing."""
        validate_parameters(self)
        first_stage = not self.__sklearn_is_fitted__()
        X, y = validate_data(self, X, y, dtype=np.float64, order="C", reset=first_stage)
        check_classification_targets(y)
        if classes is not None and len(undeclared := np.setdiff1d(y, np.asarray(classes))):
            raise ValueError(f"y holds labels that are not in classes: {undeclared.tolist()}.")
        if first_stage:
            self._random, self._labels = check_random_state(self.random_state), y[:0]
        labels, codes = _code_by_first_appearance(self._labels, y)
        stages: list[list[Member]] = [] if first_stage else self.stages_
        gamma = self._gamma_for(X, codes, first_stage)
        members = compact(self._grow(X, codes, labels, gamma, stages))

        self._labels, self.classes_ = labels, np.sort(labels)
        self.stages_: list[list[Member]] = [*stages, members]
        self.gamma_: float | None = gamma if gamma is not None or first_stage else self.gamma_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict by the vote of all members."""
        check_is_fitted(self)
        imputes = all(member.prepare for member in self.estimators_)
        finite = "allow-nan" if imputes else True
        X = validate_data(self, X, dtype=np.float64, order="C", reset=False, ensure_all_finite=finite)
        return empty_tally(self, X).add_stages(self.stages_).predictions()

    @property
    def estimators_(self) -> list[Member]:
        """All members, oldest first. Each has `predict`, `classes_` and `weight`."""
        return [member for members in self.stages_ for member in members]

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each member's weight before any discount; zero for a member with one class."""
        return np.array([member.weight for member in self.estimators_])

    @property
    def estimator_classes_(self) -> list[np.ndarray]:
        """The labels that each member was trained on."""
        return [member.classes_ for member in self.estimators_]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "stages_")

    def _validate_params(self) -> None:
        super()._validate_params()
        validate_parameters(base_estimator(self))

    def _gamma_for(self, X: np.ndarray, codes: np.ndarray, first_stage: bool) -> float | None:
        """The default SVM's gamma, or None if this stage trains none. The first stage that does fixes "scale"."""
        if self.estimator is not None or (codes == codes[0]).all():
            return None
        if self.gamma != "scale":
            return float(self.gamma)
        if not first_stage and self.gamma_ is not None:
            return self.gamma_
        return 1 / float(X.shape[1] * X.var() or 1)

    def _grow(
        self, X: np.ndarray, codes: np.ndarray, labels: np.ndarray, gamma: float | None, stages: list[list[Member]]
    ) -> list[Member]:
        fixed_size = None if self.n_estimators == "auto" else int(self.n_estimators)
        held = np.zeros(len(X), dtype=bool) if fixed_size else held_out(codes, self.validation_fraction, self._random)
        trainer = Trainer(X[~held], codes[~held], labels, base_estimator(self), gamma, self.n_prototypes)
        given, prepare = self._preparation or (X, None)
        tally = empty_tally(self, given[~held] if prepare else trainer.X).add_stages(stages)
        booster = Booster(trainer, tally, self._random, self.subset_size, self.replacement, self.error_floor)
        candidates: Iterator[Member]
        candidates = islice(booster.members(first_stage=not stages), fixed_size or self.max_estimators)
        if prepare:
            pool = given[~held]
            candidates = (replace(member, prepare=prepare, unprepared_pool=pool) for member in candidates)
        if fixed_size:
            return list(candidates)
        rows, truth = validation_rows(given, codes, held, stages)
        validation = empty_tally(self, rows).add_stages(stages)
        return best_prefix(candidates, validation, truth, patience=self.patience, n_earlier=sum(map(len, stages)))


class LearnPP(StagedEnsemble):
    """Learn++: each `partial_fit` boosts new members on one stage's rows, and all members vote by weighted majority.

    Parameters
    ----------
    estimator : classifier or None
        The base classifier of every member. None is an RBF SVM with `C` and `gamma`.
    n_estimators : int or "auto"
        Members per stage. "auto" grows a stage until accuracy on held-out rows stops rising.
    C : float
        The regularisation parameter of the default SVM.
    gamma : float or "scale"
        The default SVM's kernel is exp(−gamma × squared distance). "scale" is as in `SVC`, and is fixed by the first
        stage with two classes.
    subset_size : float
        The share of a stage's rows that each member draws.
    replacement : bool
        Whether a draw may repeat a row.
    error_floor : float
        The least error credited to a member, which caps its weight.
    dead_heat : "nearest" or "lowest-label"
        Who wins a tied vote: the class with the nearest support vector or prototype, or the lowest label, which
        reproduces the published figures but depends on the classes' names.
    n_prototypes : int
        The least number of rows that a member keeps of each class, for tied votes. Its support vectors come first.
    validation_fraction : float
        For "auto": the share of each class that is held out.
    patience : int
        For "auto": the members that are tried after the last gain.
    max_estimators : int
        For "auto": the most members in a stage.
    random_state : int, RandomState or None
        Seeds the draws and the members.

    Attributes
    ----------
    classes_
        The labels taught so far, sorted.
    stages_
        The members, in one list per stage.
    gamma_
        The default SVM's gamma, or None until one is trained.
    """

    _dynamic = False


class LearnPPMT(StagedEnsemble):
    """Learn++.MT: Learn++ in which a member's weight shrinks, row by row, as others agree on a class it never saw.

    Parameters and attributes are those of `LearnPP`.
    """

    _dynamic = True


def base_estimator(ensemble: StagedEnsemble) -> Any:
    """An unfitted classifier equal to the ensemble's base.

    >>> base_estimator(LearnPP(C=3.0, gamma=0.1))
    SVC(C=3.0, gamma=0.1)
    """
    if ensemble.estimator is None:
        return SVC(C=ensemble.C, gamma=ensemble.gamma)
    if not isinstance(ensemble.estimator, BaseEstimator) or not is_classifier(ensemble.estimator):
        raise InvalidParameterError(f"The 'estimator' must be a scikit-learn classifier, not {ensemble.estimator!r}.")
    return clone(ensemble.estimator)


def add_prepared_stage(ensemble: StagedEnsemble, X: np.ndarray, y: Any, prepare: Prepare) -> None:
    """Learn a stage on `prepare(X)`. Its members keep that function, so they vote on rows that are not prepared."""
    ensemble._preparation = X, prepare
    try:
        ensemble.partial_fit(prepare(X), y)
    finally:
        del ensemble._preparation


def empty_tally(ensemble: StagedEnsemble, X: np.ndarray) -> Tally:
    """A vote on these rows by the ensemble's rules, with no member counted yet."""
    return Tally(X, dynamic=ensemble._dynamic, dead_heat=ensemble.dead_heat)


def _code_by_first_appearance(known: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known labels followed by the new ones, and each row's position among them."""
    if len(known):
        unique_labels(known[:1], y[:1])  # refuses a mix of text and numbers, which NumPy would turn into text
    labels, first, codes = np.unique(np.concatenate([known, y]), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return labels[order], np.argsort(order)[codes[len(known) :]]
