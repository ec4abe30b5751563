"""The joint choice of C and the RBF width by 5-fold cross-validation (Erdem et al. 2005).

The kernel is exp(−gamma × squared distance), with gamma = 1 / (2σ²). Each trial chooses on its own first stage: later
stages have not arrived yet, and one trial's training rows are another's test rows.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_predict

from learners.ensemble.estimators import base_estimator
from sweeps.common.arrays import Floats, Ints
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, value_of
from sweeps.execution.tasks import Failure
from sweeps.spec.model import TuneSpec
from sweeps.store.trial import Columns
from sweeps.training.learner import Learner

N_FOLDS = 5
OWN = "own"  # in place of a gamma: the learner's own C and gamma
Gamma = float | str
_LEVEL = 0.05


def gammas(tune: TuneSpec) -> list[float]:
    return [float(gamma) for gamma in tune.gamma] or [1 / (2 * sigma**2) for sigma in tune.sigma]


def candidates(tune: TuneSpec) -> list[Gamma]:
    return [*gammas(tune), OWN]


def classifier_of(learner: Learner, estimator: Any) -> Any:
    """An ensemble's base, or else the learner itself."""
    return base_estimator(estimator) if learner.capabilities.ensemble else estimator


def check_tuning(learner: Learner, first_stage: Ints) -> None:
    """`first_stage` counts its rows by class."""
    classifier = classifier_of(learner, learner.prototype)
    if not hasattr(classifier, "get_params") or not {"C", "gamma"} <= classifier.get_params().keys():
        raise InputError(
            f"{learner.name}: tune needs an SVM, with C and gamma, and {type(classifier).__name__} is none."
        )
    if (first_stage >= N_FOLDS).sum() < 2:
        raise InputError(
            f"{learner.name}: tune needs a first stage with {N_FOLDS} rows or more of at least two classes."
        )


def right_answers(classifier: Any, X: Floats, y: Ints, groups: Ints | None, costs: list[float], gamma: Gamma) -> Arrays:
    """For each C, the rows that cross-validation gets right. The rows come shuffled."""
    folds = StratifiedKFold(N_FOLDS) if groups is None else StratifiedGroupKFold(min(N_FOLDS, len(np.unique(groups))))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # at a class with fewer rows than folds
        splits = list(folds.split(X, y, groups))
    settings = [{}] if gamma == OWN else [{"C": cost, "gamma": gamma} for cost in costs]
    models = (clone(classifier).set_params(**setting) for setting in settings)
    right = np.array([cross_val_predict(model, X, y, cv=splits) == y for model in models])
    own_gamma = classifier.get_params()["gamma"]  # it may be a rule, such as "scale"
    own = [classifier.get_params()["C"], own_gamma if isinstance(own_gamma, int | float) else np.nan]
    return {"right": right, "own": np.array(own, dtype=float)}


def choose(tune: TuneSpec, by_gamma: Sequence[Arrays | Failure]) -> tuple[dict[str, float], Columns]:
    """The parameters to change, and the table `tuning`, whose last row has the learner's own values.

    An easy first stage cannot tell settings apart, so those stay unless another is better by a sign test.
    """
    results = [value_of(result, "Cross-validation") for result in by_gamma]
    right = np.concatenate([result["right"] for result in results])
    costs, widths = (grid.ravel() for grid in np.meshgrid(np.array(tune.C, dtype=float), gammas(tune)))
    best = _central_best(right[:-1].sum(axis=1), costs, widths)
    is_better = _is_clearly_better(right[best], right[-1])
    choice = {"C": float(costs[best]), "gamma": float(widths[best])} if is_better else {}
    own_cost, own_width = results[-1]["own"]
    costs, widths = np.append(costs, own_cost), np.append(widths, own_width)
    return choice, {
        "C": costs,
        "sigma": np.sqrt(1 / (2 * widths)),
        "gamma": widths,
        "accuracy": right.mean(axis=1),
        "chosen": np.arange(len(costs)) == (best if is_better else len(costs) - 1),
    }


def _central_best(n_right: Ints, costs: Floats, widths: Floats) -> int:
    """Of the settings that tie for the best, the one nearest their middle. Those at the edge are next to worse ones."""
    tied = np.flatnonzero(n_right == n_right.max())
    places = np.log(np.column_stack([costs, widths])[tied])
    distances = np.square(places - places.mean(axis=0)).sum(axis=1).round(9)
    return int(tied[np.lexsort((widths[tied], costs[tied], distances))[0]])


def _is_clearly_better(right: np.ndarray, own_right: np.ndarray) -> bool:
    wins, losses = int((right & ~own_right).sum()), int((own_right & ~right).sum())
    return wins > losses and binomtest(wins, wins + losses, alternative="greater").pvalue < _LEVEL


def with_choice(learner: Learner, estimator: Any, choice: dict[str, float]) -> Any:
    prefix = "estimator__" if learner.capabilities.ensemble and estimator.estimator is not None else ""
    return estimator.set_params(**{prefix + name: value for name, value in choice.items()})
