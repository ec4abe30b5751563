"""The joint choice of C and the RBF width by 5-fold cross-validation (Erdem et al. 2005).

The kernel is exp(−gamma × squared distance), with gamma = 1 / (2σ²). Each trial chooses on its own first stage: later
stages have not arrived yet, and one trial's training rows are another's test rows.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score

from learners.ensemble.estimators import base_estimator
from sweeps.common.arrays import Floats, Ints
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, value_of
from sweeps.execution.tasks import Failure
from sweeps.spec.model import TuneSpec
from sweeps.store.trial import Columns
from sweeps.training.learner import Learner

N_FOLDS = 5


def gammas(tune: TuneSpec) -> list[float]:
    return [float(gamma) for gamma in tune.gamma] or [1 / (2 * sigma**2) for sigma in tune.sigma]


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


def fold_accuracies(
    classifier: Any,
    X: Floats,
    y: Ints,
    groups: Ints | None,
    costs: list[float],
    gamma: float,
) -> Floats:
    """The mean accuracy over the folds for each C. The rows come shuffled."""
    folds = StratifiedKFold(N_FOLDS) if groups is None else StratifiedGroupKFold(min(N_FOLDS, len(np.unique(groups))))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # at a class with fewer rows than folds
        splits = list(folds.split(X, y, groups))
    candidates = (clone(classifier).set_params(C=cost, gamma=gamma) for cost in costs)
    return np.array(
        [cross_val_score(candidate, X, y, cv=splits, error_score="raise").mean() for candidate in candidates]
    )


def choose(tune: TuneSpec, by_gamma: Sequence[Arrays | Failure]) -> tuple[dict[str, float], Columns]:
    """The best parameters, and the table `tuning`. Ties go to the smoothest model."""
    accuracies = np.array([value_of(result, "Cross-validation")["accuracies"] for result in by_gamma])
    costs, widths = (grid.ravel() for grid in np.meshgrid(np.array(tune.C, dtype=float), gammas(tune)))
    best = np.lexsort((widths, costs, -accuracies.ravel().round(12)))[0]
    return {"C": float(costs[best]), "gamma": float(widths[best])}, {
        "C": costs,
        "sigma": np.sqrt(1 / (2 * widths)),
        "gamma": widths,
        "accuracy": accuracies.ravel(),
        "chosen": np.arange(len(costs)) == best,
    }


def with_choice(learner: Learner, estimator: Any, choice: dict[str, float]) -> Any:
    prefix = "estimator__" if learner.capabilities.ensemble and estimator.estimator is not None else ""
    return estimator.set_params(**{prefix + name: value for name, value in choice.items()})
