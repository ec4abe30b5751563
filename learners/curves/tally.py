"""The inner loop of dense scoring: update every test score, and count the rows that come out right."""

import numpy as np

from learners.arrays import Floats, Ints, kernel, strict_routine


@kernel
def tally(
    scores: Floats,
    edges: Ints,
    products: Floats,
    picks: Ints,
    keeps: Floats,
    gains: Floats,
    offsets: Floats,
    rankings: Ints,
    n_taught: Ints,
    handicaps: Floats,
    stops: Ints,
    correct: Ints,
    times_right: Ints,
    scratch: Floats,
) -> None:
    """Apply the updates, and count at each stop the test rows whose own class has the first largest score."""
    n_test = scores.shape[1]
    best, best_before_own = scratch[0], scratch[1]
    stop = 0
    for t in range(len(picks)):
        product = products[picks[t]]
        scored = stop < len(stops) and stops[stop] == t + 1
        if scored:
            for j in range(n_test):
                best[j] = -np.inf
        for place in range(n_taught[t]):
            c = rankings[t, place]
            score, keep, gain = scores[c], keeps[t, c], gains[t, c]
            if scored:
                source, target = best[edges[c] : edges[c + 1]], best_before_own[edges[c] : edges[c + 1]]
                for j in range(len(source)):
                    target[j] = source[j]
                _update_and_compare(score, keep, gain, product, offsets[t, c] - place * handicaps[t], best)
            elif keep != 1 or gain != 0:
                for j in range(n_test):
                    score[j] = keep * score[j] + gain * product[j]
        while stop < len(stops) and stops[stop] == t + 1:
            for place in range(n_taught[t]):
                c = rankings[t, place]
                own = slice(edges[c], edges[c + 1])
                offset = offsets[t, c] - place * handicaps[t]
                correct[stop, c] = _count_wins(
                    scores[c][own], offset, best_before_own[own], best[own], times_right[own]
                )
            stop += 1


@strict_routine
def _update_and_compare(score: Floats, keep: float, gain: float, product: Floats, offset: float, best: Floats) -> None:
    for j in range(len(score)):
        updated = keep * score[j] + gain * product[j]
        score[j] = updated
        # Without the zero, this compiles to a masked store, which is several times slower on AMD processors.
        best[j] = max(best[j], updated + offset) + 0.0


@strict_routine
def _count_wins(score: Floats, offset: float, best_before: Floats, best: Floats, times_right: Ints) -> int:
    wins = 0
    for j in range(len(score)):
        is_won = (score[j] + offset > best_before[j]) & (score[j] + offset >= best[j])
        wins += is_won
        times_right[j] += is_won
    return wins
