"""Numbers as findings state them."""

import math

from sweeps.analysis.statistics import TIE


def percent(fraction: float) -> str:
    """
    >>> percent(0.9654), percent(0.0431), percent(0.0000123)
    ('96.5%', '4.31%', '0.0012%')
    """
    return f"{_hundredths(fraction)}%"


def points(value: float, low: float = math.nan, high: float = math.nan) -> str:
    """A difference of two fractions in percentage points, with its interval if it has one.

    >>> points(0.012, -0.001, 0.125)
    '1.20 points (95% interval -0.10 to 12.5)'
    """
    interval = f" (95% interval {_hundredths(low)} to {_hundredths(high)})" if high - low > TIE else ""
    return f"{_hundredths(value)} points{interval}"


def _hundredths(fraction: float) -> str:
    value = 0.0 if abs(fraction) <= TIE else 100 * fraction
    decimals = 2 if value == 0 else max(1 if abs(value) >= 10 else 2, 1 - math.floor(math.log10(abs(value))))
    return f"{value:.{decimals}f}"
