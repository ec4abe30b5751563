"""Numbers and names as findings state them."""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence

from sweeps.analysis.scale import is_plain
from sweeps.analysis.statistics import TIE

CLASSES_IN_SENTENCE = 12
_MOST_NAMES = 5
COULD_BE_CHANCE = ", which among so many comparisons could be chance"  # of a difference that is clear only on its own


def percent(fraction: float) -> str:
    """A fraction as a percentage with two or three digits.

    >>> percent(0.9654), percent(0.0431), percent(0.0000123)
    ('96.5%', '4.31%', '0.0012%')
    """
    return _digits(fraction) if is_plain() else f"{_digits(fraction)}%"


def points(value: float, low: float = math.nan, high: float = math.nan) -> str:
    """A difference of two fractions in percentage points, with its interval if it has one.

    >>> points(0.012, -0.001, 0.125)
    '1.20 points (95% interval -0.10 to 12.5)'
    """
    interval = f" (95% interval {_digits(low)} to {_digits(high)})" if high - low > TIE else ""
    return f"{_digits(value)}{'' if is_plain() else ' points'}{interval}"


def share(fraction: float) -> str:
    """A share of orders, which reads 0% or 100% only if it is.

    >>> share(0.5), share(0.99987), share(1.0), share(0.002)
    ('50%', '99.99%', '100%', '0.2%')
    """
    if is_plain():
        return f"{fraction:.2f}"
    gap = min(fraction, 1 - fraction)
    return f"{fraction:.{0 if gap <= TIE else max(0, -math.floor(math.log10(100 * gap) + 1e-9))}%}"


def class_list(labels: Sequence[str], most: int | None = None) -> str:
    """Classes in order, for a sentence or a cell; past `most`, only both ends. Labels that would blur are quoted.

    >>> class_list(["3", "a, b", "7"])
    '3, "a, b", 7'
    >>> class_list(list("abcdefgh"), most=4)
    'a, b, c, … 4 more …, h'
    """
    shown = list(map(_quoted_if_blurred, labels))
    if most is None or len(shown) <= most + 1:
        return ", ".join(shown)
    tail = max(1, most // 4)
    return ", ".join([*shown[: most - tail], f"… {len(shown) - most} more …", *shown[-tail:]])


def step_list(labels: Sequence[str], sizes: Sequence[int], most: int | None = None) -> str:
    """An order with its steps. Past `most` classes, only the first steps are spelt out.

    >>> step_list(list("abcde"), [2, 1, 2]), step_list(list("abcdefg"), [2, 1, 2, 2], most=4)
    ('(a, b) -> c -> (d, e)', '(a, b) -> c -> … (4 steps in all)')
    """
    ends = list(itertools.accumulate(sizes))
    n_shown = len(ends) if most is None or len(labels) <= most + 1 else max(1, bisect.bisect(ends, most))
    steps = (labels[start:end] for start, end in itertools.pairwise([0, *ends[:n_shown]]))
    shown = [class_list(step) if len(step) == 1 else f"({class_list(step, most)})" for step in steps]
    if n_shown < len(ends):
        shown.append(f"… ({len(ends):,} steps in all)")
    return " -> ".join(shown)


def ordinal(number: int) -> str:
    """A place in a ranking.

    >>> [ordinal(number) for number in (1, 12, 23)]
    ['1st', '12th', '23rd']
    """
    endings = {1: "st", 2: "nd", 3: "rd"}
    return f"{number:,}{'th' if number % 100 in (11, 12, 13) else endings.get(number % 10, 'th')}"


def first_lines(lines: Sequence[str], most: int, table: str) -> list[str]:
    """The lines of an answer, with a pointer in place of those that are too many."""
    if len(lines) <= most:
        return list(lines)
    return [*lines[: most - 1], f"The other {len(lines) - most + 1:,} are in tables/{table}.csv."]


def name_list(names: Sequence[str]) -> str:
    """Things in a sentence.

    >>> name_list(["a", "b", "c"]), name_list(list("abcdefgh"))
    ('a, b and c', 'a, b, c, d, e and 3 more')
    """
    if len(names) > _MOST_NAMES + 1:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def learner_list(labels: Sequence[str]) -> str:
    """Learners in a sentence. Among several, a label that would blur is quoted.

    >>> learner_list(["ER, 200 rows", "joint"]), learner_list(["ER, 200 rows"])
    ('"ER, 200 rows" and joint', 'ER, 200 rows')
    """
    return name_list(list(map(_quoted_if_blurred, labels)) if len(labels) > 1 else labels)


def merged_lines(lines: Iterable[tuple[str, str, str]]) -> list[str]:
    """From each learner's name, and the words before and after it. Those with the same words share a line.

    >>> merged_lines([("a", "None for ", "."), ("b", "Any for ", "."), ("c", "None for ", ".")])
    ['None for a and c.', 'Any for b.']
    """
    names: dict[tuple[str, str], list[str]] = {}
    for name, before, after in lines:
        names.setdefault((before, after), []).append(name)
    return [f"{before}{learner_list(own)}{after}" for (before, after), own in names.items()]


def capitalised(name: str) -> str:
    return name[:1].upper() + name[1:]


def _quoted_if_blurred(label: str) -> str:
    return f'"{label}"' if {",", ";"} & set(label) or label != label.strip() or not label else label


def _digits(fraction: float) -> str:
    if is_plain():
        return f"{fraction:z,.0f}" if abs(fraction) >= 1000 else f"{fraction:z.4g}"
    value = 0.0 if abs(fraction) <= TIE else 100 * fraction
    decimals = 2 if value == 0 else max(1 if abs(value) >= 10 else 2, 1 - math.floor(math.log10(abs(value))))
    return f"{value:.{decimals}f}"
