"""An order-free learner's error on every class subset, in blocks: on test rows, or cross-validated on training rows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from learners.subsets import subset_seconds
from sweeps.common.arrays import Floats
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction, Span, spans
from sweeps.orders.neighbours import Points
from sweeps.training.learner import Learner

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


def subset_errors(cached_map: CachedMap, key: str, errors: Errors, learner: Learner, rows: Points) -> Floats:
    """`errors` of every bitmask. The learner and its training rows set the size of the blocks."""
    seconds = subset_seconds(learner.blueprint, len(rows.X), rows.X.shape[1], rows.n_classes)
    size = max(16, int(_SECONDS_PER_BLOCK / seconds))
    calls = [(MapFunction(key, partial(_block, errors)), spans(2**rows.n_classes, size))]
    return np.concatenate([block["errors"] for block in cached_map.compute("Subset blocks", calls)[0]])


def _block(errors: Errors, span: Span) -> Arrays:
    return {"errors": errors(np.arange(*span))}
