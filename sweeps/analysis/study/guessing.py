"""Has a learner learnt anything? If not, nothing else is worth saying about it.

Predictions that ignore the rows get a class right as often as they name it. So the accuracies of all classes add up to
1 at most, however skewed the classes are, and however many of them have been taught.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sweeps.analysis.study.class_scores import ClassScores
from sweeps.analysis.study.cohorts import Cohort
from sweeps.common.arrays import Floats, Ints
from sweeps.common.measures import BALANCED

_LEVEL = 0.01  # one-sided, for all steps together
_LEAD_OF_A_NAMED_ORDER = 4  # standard errors
_WIDE = 0.1  # a lead over guessing that the rows must rule out, to show that there is none


class Guessing(NamedTuple):
    """A learner that is not shown to beat guessing."""

    measure: str
    score: float
    by_guessing: float
    is_certain: bool  # there are enough rows to rule out a large lead


def guessing_on_test_rows(cohort: Cohort, scores: ClassScores) -> Guessing | None:
    """None if it beats guessing after any step, or in a named order."""
    by_step = scores.by_step
    n_test = scores.n_test
    class_sizes = n_test[n_test > 0]
    if len(class_sizes) < 2:
        return None
    threshold = -ndtri(_LEVEL / len(by_step))
    for accuracies in np.nan_to_num(by_step):
        total = accuracies.sum()
        if round(total, 9) - 1 > threshold * _error_of_sum(accuracies / max(1, total), np.maximum(n_test, 1)):
            return None
    return _unless_named_order_leads(cohort, BALANCED.final, 1 / len(class_sizes), class_sizes)


def guessing_in_stream(cohort: Cohort, class_sizes: Ints) -> Guessing | None:
    """For rows that were predicted before they were learnt. Only shuffles count: a given order may repeat labels."""
    class_sizes = class_sizes[class_sizes > 0]
    if not cohort.is_random or len(class_sizes) < 2:
        return None
    assert BALANCED.average is not None
    if np.isfinite(cohort.mean(BALANCED.average)):
        measure, score, by_guessing = BALANCED.average, cohort.mean(BALANCED.average), 1 / len(class_sizes)
        lead = score - by_guessing
    else:
        measure, score = "prequential_error", cohort.mean("prequential_error")
        by_guessing = 1 - class_sizes.max() / class_sizes.sum()
        lead = by_guessing - score
    error = _error_of_balanced_accuracy(class_sizes)
    if not lead <= -ndtri(_LEVEL) * error:
        return None
    return Guessing(measure, score, by_guessing, lead + 2 * error <= _WIDE)


def _unless_named_order_leads(cohort: Cohort, measure: str, by_guessing: float, class_sizes: Ints) -> Guessing | None:
    error = _error_of_balanced_accuracy(class_sizes)
    score = cohort.mean(measure)
    leads = [order.measures[measure] - by_guessing for order in cohort.named]
    if np.isnan(score) or max(leads, default=0) > _LEAD_OF_A_NAMED_ORDER * error:
        return None
    return Guessing(measure, score, by_guessing, score + 2 * error - by_guessing <= _WIDE)


def _error_of_sum(shares: Floats, class_sizes: Ints) -> float:
    """The standard error of the classes' summed accuracies, for a guesser that names them with these shares."""
    return float(np.sqrt(np.sum(shares * (1 - shares) / class_sizes)))


def _error_of_balanced_accuracy(class_sizes: Ints) -> float:
    n_classes = len(class_sizes)
    return _error_of_sum(np.full(n_classes, 1 / n_classes), class_sizes) / n_classes
