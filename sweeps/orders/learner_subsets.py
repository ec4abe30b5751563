"""An order-free learner's error on every class subset, in blocks: on test rows, or cross-validated on training rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learners.subsets import is_order_free, subset_cv_errors, subset_seconds, subset_test_errors
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, Parts, Request
from sweeps.kinds.order_runner import CurveRunner
from sweeps.training.learner import Model

MAX_CLASSES = 20
_MAX_CPU_HOURS = 100
_SECONDS_PER_BLOCK = 2.0
Errors = Callable[..., NDArray[np.float64]]  # takes `masks`


def ignores_order(model: Model) -> bool:
    return not model.replay and is_order_free(model.prototype)


def check_subsets(
    key: str, models: Sequence[Model], n_rows: int, n_features: int, n_classes: int, *, grouped: bool
) -> None:
    """Refuse what the spec's `key` asks for if it cannot be done, or not in reasonable time."""
    if not (order_free := [model for model in models if ignores_order(model)]):
        raise InputError(
            f"{key} needs a learner whose model ignores order: streaming-lda or nearest-mean, without replay."
        )
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"{key} would fit {2**n_classes:,} subsets of {n_classes} classes; the limit is {MAX_CLASSES} classes. "
            'Use random orders and curricula = ["optimal", "worst"], or keep fewer classes with data.classes.'
        )
    seconds = max(
        subset_seconds(model.prototype, n_rows, n_features, n_classes, grouped=grouped) for model in order_free
    )
    if (hours := 2**n_classes * seconds / 3600) > _MAX_CPU_HOURS:
        raise InputError(
            f"{key} would take about {hours:,.0f} processor hours; the limit is {_MAX_CPU_HOURS}. "
            "Lower features.pca, or keep fewer classes with data.classes."
        )


def test_request(key: str, runner: CurveRunner, model: int) -> Request:
    estimator = runner.models[model].prototype
    arrays = runner.X_train, runner.y_train, runner.X_test, runner.y_test
    return _request(
        ("test errors", key), partial(subset_test_errors, estimator, *arrays, len(runner.classes)), runner, estimator
    )


def cv_request(key: str, runner: CurveRunner, model: int, groups: NDArray[np.int64] | None) -> Request:
    estimator = runner.models[model].prototype
    errors = partial(
        subset_cv_errors,
        estimator,
        runner.X_train,
        runner.y_train,
        len(runner.classes),
        groups=groups,
        seed=runner.seed,
    )
    return _request(("cv errors", key), errors, runner, estimator)


def subset_errors(parts: Parts, requests: Sequence[Request]) -> list[NDArray[np.float64]]:
    return [
        np.concatenate([block["errors"] for block in blocks]) for blocks in parts.compute("Subset blocks", requests)
    ]


def _request(key: object, errors: Errors, runner: CurveRunner, estimator: Any) -> Request:
    n_subsets, (n_rows, n_features) = 2 ** len(runner.classes), runner.X_train.shape
    size = max(16, int(_SECONDS_PER_BLOCK / subset_seconds(estimator, n_rows, n_features, len(runner.classes))))
    return Request(
        key, partial(_block, errors), [(start, min(start + size, n_subsets)) for start in range(0, n_subsets, size)]
    )


def _block(errors: Errors, span: tuple[int, int]) -> Arrays:
    return {"errors": errors(np.arange(*span))}
