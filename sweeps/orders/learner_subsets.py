"""An order-free learner's error on every class subset, in blocks: on test rows, or cross-validated on training rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from learners.model import Blueprint
from learners.subsets import subset_cv_errors, subset_errors_of_samples, subset_seconds
from sweeps.common.arrays import Floats, Ints
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction, Span, spans
from sweeps.training.learner import Learner
from sweeps.training.runs import TrainingData

MAX_CLASSES = 20
_MAX_CPU_HOURS = 100
_SECONDS_PER_BLOCK = 2.0
Errors = Callable[..., Floats]  # takes `masks`


def check_subsets(key: str, learners: Sequence[Learner], n_classes: int, seconds: float) -> None:
    """Refuse what the spec's `key` asks for if it cannot be done. One subset takes `seconds` in the whole sweep."""
    if not any(learner.ignores_order for learner in learners):
        raise InputError(
            f"{key} needs a learner whose model ignores order: streaming-lda or nearest-mean, without replay."
        )
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"{key} would fit every subset of {n_classes:,} classes; the limit is {MAX_CLASSES} classes. "
            'Use random orders and curricula = ["optimal", "worst"], or keep fewer classes with data.classes.'
        )
    if (hours := 2**n_classes * seconds / 3600) > _MAX_CPU_HOURS:
        raise InputError(
            f"{key} would take about {hours:,.0f} processor hours in all; the limit is {_MAX_CPU_HOURS}. "
            "Use fewer configurations, lower features.pca, or keep fewer classes with data.classes."
        )


def seconds_per_subset(
    learner: Learner, n_rows: int, width: int, n_classes: int, *, grouped: bool, is_refitted: bool, has_pca: bool
) -> float:
    """Roughly. `is_refitted` says that each subset fits its own features, of which there are `width` before PCA."""
    seconds = subset_seconds(learner.blueprint, n_rows, width, n_classes, grouped=grouped)
    if not is_refitted:
        return seconds
    pca = 1e-10 * width**2 * (n_rows + 10 * width) if has_pca else 0.0
    return 2 * seconds + 1e-8 * n_rows * width + pca


def seconds_on(learner: Learner, data: TrainingData, *, grouped: bool = False) -> float:
    """`seconds_per_subset` on this data."""
    n_rows, width = data.X_train.shape
    has_pca = bool(data.fitting and data.fitting.n_components)
    return seconds_per_subset(
        learner, n_rows, width, data.n_classes, grouped=grouped, is_refitted=bool(data.fitting), has_pca=has_pca
    )


def subset_errors(cached_map: CachedMap, key: str, errors: Errors, learner: Learner, data: TrainingData) -> Floats:
    """`errors` of every bitmask. The learner and the data set the size of the blocks."""
    size = max(16, int(_SECONDS_PER_BLOCK / seconds_on(learner, data)))
    calls = [(MapFunction(key, partial(_block, errors)), spans(2**data.n_classes, size))]
    return np.concatenate([block["errors"] for block in cached_map.compute("Subset blocks", calls)[0]])


def errors_on_test_rows(blueprint: Blueprint | None, data: TrainingData, samples: np.ndarray, masks: Ints) -> Floats:
    """For each mask and each sample of the test rows, the error of a run that has been taught those classes."""
    if data.fitting is None:
        arrays = np.asarray(data.X_train), data.y_train, np.asarray(data.X_test), data.y_test
        return subset_errors_of_samples(blueprint, *arrays, data.n_classes, masks, samples)
    errors = np.zeros((len(masks), samples.shape[1]))
    for position, mask in _of_several_classes(masks):
        train, test = _is_in(mask, data.y_train), _is_in(mask, data.y_test)
        transform = data.fitting.on(data.X_train[train])
        arrays = transform(data.X_train[train]), data.y_train[train], transform(data.X_test[test]), data.y_test[test]
        [errors[position]] = subset_errors_of_samples(blueprint, *arrays, data.n_classes, [mask], samples[test])
    return errors


def cross_validated_errors(
    blueprint: Blueprint | None, data: TrainingData, groups: Ints | None, seed: int, masks: Ints
) -> Floats:
    """For each mask, the smoothed error on those classes' training rows."""
    X, y, n_classes = np.asarray(data.X_train), data.y_train, data.n_classes
    if data.fitting is None:
        return subset_cv_errors(blueprint, X, y, n_classes, masks, groups=groups, seed=seed)
    errors = np.zeros(len(masks))
    for position, mask in _of_several_classes(masks):
        own = _is_in(mask, y)
        transform = data.fitting.on(X[own])
        kept = own if groups is None else slice(None)  # all subsets share the folds of the groups
        [errors[position]] = subset_cv_errors(
            blueprint, transform(X[kept]), y[kept], n_classes, [mask], groups=groups, seed=seed
        )
    return errors


def _of_several_classes(masks: Ints) -> Iterator[tuple[int, int]]:
    """One class alone is never mistaken."""
    return ((position, mask) for position, mask in enumerate(masks.tolist()) if mask.bit_count() > 1)


def _is_in(mask: int, labels: Ints) -> np.ndarray:
    return (mask >> labels) & 1 == 1


def _block(errors: Errors, span: Span) -> Arrays:
    return {"errors": errors(np.arange(*span))}
