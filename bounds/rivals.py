"""Kernels that follow the kNN error while classes join or move in an order.

Most rows are right in every subset, and the others depend only on the few classes that come before their own k-th
neighbour. Listing those rivals per row, and the rows per class, makes a change cost only the rows that it can touch.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from bounds.bayes import lower_bound
from bounds.compiling import CACHE
from bounds.table import MISSING, NeighbourTable


class Rivals(NamedTuple):
    """Contested rows only. Row r's neighbours are `row_starts[r]:row_starts[r + 1]`, and likewise a class's rows."""

    k: int
    class_sizes: np.ndarray
    labels: np.ndarray
    row_starts: np.ndarray
    neighbours: np.ndarray  # classes, nearest first
    is_first: np.ndarray  # whether a neighbour is the nearest of its class
    class_starts: np.ndarray
    touched: np.ndarray  # the rows that belong to a class or have it as a neighbour


def find_rivals(table: NeighbourTable, k: int) -> Rivals:
    contested = table.contested_rows(k)
    labels, ranks = table.labels[contested].astype(np.int64), table.ranks[contested, :, :k]
    every = np.arange(len(labels))
    can_vote = ranks <= np.minimum(ranks[every, labels, k - 1], MISSING - 1)[:, None, None]
    rows, classes, depths = np.nonzero(can_vote)
    nearest_first = np.argsort(rows << 31 | ranks[can_vote], kind="stable")
    can_vote[every, labels, 0] = True
    touching, touched = np.nonzero(can_vote[:, :, 0].T)
    return Rivals(
        k=int(k),
        class_sizes=table.class_sizes,
        labels=labels,
        row_starts=np.searchsorted(rows, np.arange(len(labels) + 1)),
        neighbours=classes[nearest_first],
        is_first=depths[nearest_first] == 0,
        class_starts=np.searchsorted(touching, np.arange(table.n_classes + 1)),
        touched=touched.copy(),
    )


@njit(cache=CACHE, nogil=True)
def _vote(rivals: Rivals, row: int, places: np.ndarray, size: int, voters: np.ndarray) -> tuple[int, int, int]:
    """A row's vote among the classes placed before `size`.

    Returns 1 if it is wrong, the latest place of a voter or of its own class, and where in `neighbours` the vote ended.
    """
    own = rivals.labels[row]
    latest = places[own]
    n_votes = n_own = 0
    at, stop = rivals.row_starts[row], rivals.row_starts[row + 1]
    while at < stop and n_votes < rivals.k:
        c = rivals.neighbours[at]
        at += 1
        if places[c] < size:
            latest = max(latest, places[c])
            voters[n_votes] = c
            n_votes += 1
            n_own += c == own
    if n_own == 0 or 2 * n_own > n_votes:
        return 1 if n_own == 0 else 0, latest, at
    winner, most = own, 0
    for i in range(n_votes):
        count = 0
        for j in range(i, n_votes):
            count += voters[j] == voters[i]
        if count > most:
            winner, most = voters[i], count
    return 1 if winner != own else 0, latest, at


@njit(cache=CACHE, nogil=True)
def _add_gains(rivals: Rivals, row: int, places: np.ndarray, sign: int, gains: np.ndarray, voters: np.ndarray) -> None:
    """Add to each untaught class the change in this row's wrongness if it were taught. Taught classes have place −1."""
    own, size = rivals.labels[row], np.int64(0)
    if places[own] == 0:
        places[own] = -1
        gains[own] += sign * _vote(rivals, row, places, size, voters)[0]
        places[own] = 0
        return
    wrong, _, stop = _vote(rivals, row, places, size, voters)
    for at in range(rivals.row_starts[row], stop):
        c = rivals.neighbours[at]
        if places[c] == 0 and rivals.is_first[at]:
            places[c] = -1
            gains[c] += sign * (_vote(rivals, row, places, size, voters)[0] - wrong)
            places[c] = 0


@njit(cache=CACHE, nogil=True, error_model="numpy")
def grow(rivals: Rivals, starts: np.ndarray, direction: float) -> tuple[np.ndarray, np.ndarray]:
    """From each start, always add the class that gives the lowest bound times `direction`.

    Returns the orders, and the wrong rows among their first 0, 1, ... classes.
    """
    n_classes = len(rivals.class_sizes)
    orders = np.empty((len(starts), n_classes), dtype=np.int64)
    wrong = np.zeros((len(starts), n_classes + 1), dtype=np.int64)
    voters = np.empty(rivals.k, dtype=np.int64)
    for s in range(len(starts)):
        places, gains = np.zeros(n_classes, dtype=np.int64), np.zeros(n_classes, dtype=np.int64)
        for row in range(len(rivals.labels)):
            _add_gains(rivals, row, places, np.int64(1), gains, voters)
        n_rows = 0
        for size in range(n_classes):
            chosen, lowest = -1, np.inf
            if size < starts.shape[1]:
                chosen = starts[s, size]
            else:
                for c in range(n_classes):
                    if places[c] == 0:
                        error = (wrong[s, size] + gains[c]) / max(n_rows + rivals.class_sizes[c], 1)
                        value = direction * lower_bound(error, size + 1.0)
                        if value < lowest:
                            chosen, lowest = c, value
            orders[s, size] = chosen
            wrong[s, size + 1] = wrong[s, size] + gains[chosen]
            n_rows += rivals.class_sizes[chosen]
            for sign in range(-1, 2, 2):
                for at in range(rivals.class_starts[chosen], rivals.class_starts[chosen + 1]):
                    _add_gains(rivals, rivals.touched[at], places, sign, gains, voters)
                places[chosen] = -1
    return orders, wrong


@njit(cache=CACHE, nogil=True)
def _effect_on_prefixes(rivals: Rivals, c: int, places: np.ndarray, effect: np.ndarray, voters: np.ndarray) -> None:
    """For each prefix of the order, its wrong rows with class c less those without."""
    n_classes, home = len(places), places[c]
    effect[:] = 0
    for sign in range(-1, 2, 2):
        places[c] = -1 if sign > 0 else n_classes
        for at in range(rivals.class_starts[c], rivals.class_starts[c + 1]):
            row, size = rivals.touched[at], n_classes
            # A vote stands for all shorter prefixes until one of its voters drops out.
            while size > places[rivals.labels[row]]:
                wrong, latest, _ = _vote(rivals, row, places, size, voters)
                effect[latest + 1] += sign * wrong
                effect[size + 1] -= sign * wrong
                size = latest
    places[c] = home
    for size in range(n_classes):
        effect[size + 1] += effect[size]


@njit(cache=CACHE, nogil=True, error_model="numpy")
def anneal(
    rivals: Rivals,
    order: np.ndarray,
    wrong: np.ndarray,
    weights: np.ndarray,
    n_fixed: int,
    moves: np.ndarray,
    temperatures: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """The order with the lowest weighted sum of prefix bounds on a walk from `order`; `wrong` is as from `grow`.

    Move m lifts out class `moves[m, 0]`, prices every place from `n_fixed` on, adds noise from `noise[moves[m, 1]:]`,
    and puts the class back at the cheapest. With Gumbel noise that draws the place from the Boltzmann distribution.
    """
    n_classes = len(order)
    order, wrong, best = order.copy(), wrong.copy(), order.copy()
    places = np.empty(n_classes, dtype=np.int64)
    for place in range(n_classes):
        places[order[place]] = place
    effect = np.empty(n_classes + 2, dtype=np.int64)
    without, including = np.empty(n_classes, dtype=np.int64), np.empty(n_classes, dtype=np.int64)
    voters = np.empty(rivals.k, dtype=np.int64)
    lowest_total = np.inf
    for move in range(len(moves)):
        c, home = moves[move, 0], places[moves[move, 0]]
        _effect_on_prefixes(rivals, c, places, effect, voters)
        for place in range(home, n_classes - 1):
            order[place] = order[place + 1]
        # Index `size` now stands for the first `size` of the other classes.
        for size in range(n_classes):
            without[size] = wrong[size] if size <= home else wrong[size + 1] - effect[size + 1]
            including[size] = wrong[size] + effect[size] if size <= home else wrong[size + 1]

        total_if_first = shift = chosen_shift = 0.0
        n_rows, chosen, cheapest = 0, home, np.inf
        for place in range(n_classes):
            if place >= n_fixed:
                price = shift - temperatures[move] * noise[moves[move, 1] + place]
                if price < cheapest:
                    chosen, cheapest, chosen_shift = place, price, shift
            weight, size = weights[place + 1], place + 1
            n_rows_including = n_rows + rivals.class_sizes[c]
            n_rows += rivals.class_sizes[order[place]]
            if weight:
                bound = weight * lower_bound(including[place] / max(n_rows_including, 1), float(size))
                total_if_first += bound
                if size < n_classes:
                    shift += weight * lower_bound(without[size] / max(n_rows, 1), float(size)) - bound

        for place in range(n_classes - 1, chosen, -1):
            order[place] = order[place - 1]
        order[chosen] = c
        for place in range(min(home, chosen), max(home, chosen) + 1):
            places[order[place]] = place
            wrong[place + 1] = without[place + 1] if place < chosen else including[place]
        if total_if_first + chosen_shift < lowest_total:
            lowest_total = total_if_first + chosen_shift
            for place in range(n_classes):
                best[place] = order[place]
    return best
