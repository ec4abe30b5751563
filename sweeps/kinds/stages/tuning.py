"""The joint choice of C and the RBF width by 5-fold cross-validation (Erdem et al. 2005).

The kernel is exp(−gamma × squared distance), with gamma = 1 / (2σ²). Each trial chooses on its own first stage: later
stages have not arrived yet, and one trial's training rows are another's test rows.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from learners.ensemble.estimators import StagedEnsemble
from sweeps.common.arrays import Floats, Ints
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, value_of
from sweeps.execution.tasks import Failure
from sweeps.kinds.stages.references import classifier_alone, classifier_of
from sweeps.spec.model import TuneSpec
from sweeps.store.trial import Columns
from sweeps.training import Learner, Run, TrainingData, train
from sweeps.training.runs import TrainingSequence
from sweeps.training.teaching.refitted import ByRefitting

N_FOLDS = 5
OWN = "own"  # in place of a gamma: the learner's own C and gamma
Gamma = float | str
_LEVEL = 0.05


def gammas(tune: TuneSpec) -> list[float]:
    return [float(gamma) for gamma in tune.gamma] or [1 / (2 * sigma**2) for sigma in tune.sigma]


def candidates(tune: TuneSpec) -> list[Gamma]:
    return [*gammas(tune), OWN]


def check_tuning(learner: Learner, first_stage: Ints) -> None:
    """`first_stage` counts its rows by class."""
    classifier = classifier_of(learner.builder.prototype)
    if not hasattr(classifier, "get_params") or not {"C", "gamma"} <= classifier.get_params().keys():
        raise InputError(
            f"{learner.name}: tune needs an SVM, with C and gamma, and {type(classifier).__name__} is none."
        )
    if (first_stage >= N_FOLDS).sum() < 2:
        raise InputError(
            f"{learner.name}: tune needs a first stage with {N_FOLDS} rows or more of at least two classes."
        )


def own_values(learner: Learner) -> tuple[float, float]:
    """Its C and gamma. A rule for gamma, such as "scale", is NaN."""
    params = classifier_of(learner.builder.prototype).get_params()
    return params["C"], params["gamma"] if isinstance(params["gamma"], int | float) else np.nan


def right_answers(
    learner: Learner, data: TrainingData, rows: Ints, groups: Ints | None, seed: int, gamma: Gamma
) -> Arrays:
    """For each C, which of these training rows cross-validation gets right. The rows come shuffled."""
    assert learner.tune is not None
    y = data.rows.y_train[rows]
    folds = StratifiedKFold(N_FOLDS) if groups is None else StratifiedGroupKFold(min(N_FOLDS, len(np.unique(groups))))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # at a class with fewer rows than folds
        splits = list(folds.split(rows, y, groups))
    choices = [{}] if gamma == OWN else [{"C": cost, "gamma": gamma} for cost in learner.tune.C]
    right = np.zeros((len(choices), len(rows)), bool)
    for kept, held in splits:
        fold = data.tested_on(rows[held])
        run = Run(TrainingSequence.of_steps([rows[kept]]), seed)
        for position, choice in enumerate(choices):
            classifier = replace(classifier_alone(with_choice(learner, choice)), teacher=ByRefitting())
            [answers] = train(classifier, fold, [run])
            right[position, held] = answers.at_step_ends[0] == y[held]
    return {"right": right}


def choose(
    tune: TuneSpec, own: tuple[float, float], by_gamma: Sequence[Arrays | Failure]
) -> tuple[dict[str, Any], Columns]:
    """The parameters to change, and the table `tuning`, whose last row has the learner's `own` values.

    An easy first stage cannot tell settings apart, so those stay unless another is better by a sign test.
    """
    right = np.concatenate([value_of(result, "Cross-validation")["right"] for result in by_gamma])
    costs, widths = (grid.ravel() for grid in np.meshgrid(np.array(tune.C, dtype=float), gammas(tune)))
    best = _central_best(right[:-1].sum(axis=1), costs, widths)
    is_better = _is_clearly_better(right[best], right[-1])
    choice = {"C": float(costs[best]), "gamma": float(widths[best])} if is_better else {}
    costs = np.append(costs, own[0])
    widths = np.append(widths, own[1])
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


def with_choice(learner: Learner, choice: dict[str, Any]) -> Learner:
    """The learner with this C and gamma in its SVM."""

    def adjust(estimator: Any, _seed: int) -> Any:
        has_own_base = isinstance(estimator, StagedEnsemble) and estimator.estimator is not None
        prefix = "estimator__" if has_own_base else ""
        return estimator.set_params(**{prefix + name: value for name, value in choice.items()})

    return replace(learner, adjust=adjust) if choice else learner
