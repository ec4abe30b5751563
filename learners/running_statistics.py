"""What every learner knows of the rows it has seen, whatever their order, and the tie rule that follows from it.

A tie goes to the class with more rows; then to the one whose least row, compared feature by feature, is smaller; and
only then to the lower label. So neither the order of the rows nor the spelling of the labels decides between classes
that the data tells apart.
"""

from typing import NamedTuple

import numpy as np

from learners.arrays import Floats, Ints, dot, kernel, routine, set_scaled, widened


class Spread(NamedTuple):
    """How large the rows seen so far are: numbers, or arrays with an entry for each row of a block."""

    variance: Floats  # mean squared distance from the overall mean
    within: Floats  # trace of the within-class scatter
    power: Floats  # mean squared length


class Arrivals(NamedTuple):
    """The statistics as they stood after each row of a block."""

    deviations: Floats  # the row less the earlier mean of its class, which is zero for a new class
    class_sizes: Ints  # of the row's class
    n_taught: Ints
    rankings: Ints  # classes in the order in which they win ties, the untaught last
    spread: Spread

    def part(self, rows: slice) -> "Arrivals":
        spread = Spread(*(series[rows] for series in self.spread))
        return Arrivals(self.deviations[rows], self.class_sizes[rows], self.n_taught[rows], self.rankings[rows], spread)


class RunningStatistics:
    """Sizes, means and tie ranking of the classes."""

    def __init__(self, n_classes: int, n_features: int) -> None:
        self.counts = np.zeros(n_classes, np.int64)
        self.means = np.zeros((n_classes, n_features))
        self.least_rows = np.zeros((n_classes, n_features))
        self.ranking = np.arange(n_classes, dtype=np.int64)
        self.centre = np.zeros(n_features)
        self.latest = np.zeros(3)

    @property
    def spread(self) -> Spread:
        return Spread(*self.latest)

    @property
    def taught(self) -> Ints:
        """The classes that have rows, in the order in which they win ties."""
        return self.ranking[: np.count_nonzero(self.counts)]

    def means_from(self, origin: Floats) -> Floats:
        """The class means measured from an origin, at which the untaught classes are put."""
        return (self.means - origin) * (self.counts > 0)[:, None]

    def widen(self, positions: Ints, n_classes: int) -> None:
        """Make room for new classes; the known ones move to `positions`."""
        self.counts = widened(self.counts, positions, n_classes)
        self.means = widened(self.means, positions, n_classes)
        self.least_rows = widened(self.least_rows, positions, n_classes)
        self.ranking = np.concatenate([positions[self.ranking], np.setdiff1d(np.arange(n_classes), positions)])

    def admit(self, X: Floats, codes: Ints) -> Arrivals:
        deviations, spreads = np.empty(X.shape), np.empty((3, len(X)))
        sizes, n_taught = np.empty(len(X), np.int64), np.empty(len(X), np.int64)
        rankings = np.empty((len(X), len(self.counts)), np.int64)
        _update_moments(X, codes, self.counts.copy(), self.means, self.centre, self.latest, deviations, sizes, spreads)
        _update_ranking(X, codes, self.counts, self.least_rows, self.ranking, n_taught, rankings)
        return Arrivals(deviations, sizes, n_taught, rankings, Spread(spreads[0], spreads[1], spreads[2]))


@kernel
def _update_moments(
    X: Floats,
    codes: Ints,
    counts: Ints,
    means: Floats,
    centre: Floats,
    latest: Floats,
    deviations: Floats,
    sizes: Ints,
    spreads: Floats,
) -> None:
    n = 0
    for count in counts:
        n += count
    for t in range(len(X)):
        code = codes[t]
        n += 1
        counts[code] += 1
        sizes[t] = counts[code]
        share, class_share = 1 / n, 1 / sizes[t]
        from_centre = 0.0
        for j in range(len(centre)):
            step = X[t, j] - centre[j]
            centre[j] += share * step
            from_centre += step * step
        for j in range(len(centre)):
            deviations[t, j] = X[t, j] - means[code, j]
            means[code, j] += class_share * deviations[t, j]
        latest[0] = (1 - share) * (latest[0] + share * from_centre)
        latest[1] += (1 - class_share) * dot(deviations[t], deviations[t])
        latest[2] = latest[0] + dot(centre, centre)
        for j in range(3):
            spreads[j, t] = latest[j]


@kernel
def _update_ranking(
    X: Floats, codes: Ints, counts: Ints, least_rows: Floats, ranking: Ints, n_taught: Ints, rankings: Ints
) -> None:
    for t in range(len(X)):
        code = codes[t]
        if counts[code] == 0 or _compare(X[t], least_rows[code]) < 0:
            set_scaled(least_rows[code], 1.0, X[t])
        counts[code] += 1
        place = 0
        while ranking[place] != code:
            place += 1
        # A new row can only raise its class.
        while place > 0:
            rival = ranking[place - 1]
            lag = counts[rival] - counts[code]
            if lag == 0:
                lag = _compare(least_rows[code], least_rows[rival])
            if lag > 0 or (lag == 0 and rival < code):
                break
            ranking[place - 1], ranking[place] = code, rival
            place -= 1
        n_taught[t] = 0
        for place in range(len(ranking)):
            rankings[t, place] = ranking[place]
            n_taught[t] += counts[place] > 0


@routine
def _compare(a: Floats, b: Floats) -> int:
    for j in range(len(a)):
        if a[j] != b[j]:
            return -1 if a[j] < b[j] else 1
    return 0
