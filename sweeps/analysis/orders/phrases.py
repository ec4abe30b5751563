"""Parts of the findings' sentences."""

import math

from sweeps.analysis.orders.cohorts import Cohort
from sweeps.analysis.statistics import TIE
from sweeps.common.wording import counted

CLASSES_IN_SENTENCE = 12


def share(fraction: float) -> str:
    """A share of orders, which reads 0% or 100% only if it is.

    >>> share(0.5), share(0.99987), share(1.0), share(0.002)
    ('50%', '99.99%', '100%', '0.2%')
    """
    gap = min(fraction, 1 - fraction)
    return f"{fraction:.{0 if gap <= TIE else max(0, -math.floor(math.log10(100 * gap) + 1e-9))}%}"


def orders_of(cohort: Cohort) -> str:
    return counted(cohort.n_orders, "random order" if cohort.is_random else "chosen order")


def capitalised(name: str) -> str:
    return name[:1].upper() + name[1:]
