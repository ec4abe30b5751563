"""All class subsets from one neighbour table, against scikit-learn's brute-force neighbours run once per subset."""

import math
import multiprocessing
import resource
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from benchmarks.harness import DATA, Measurement, cpu_seconds
from benchmarks.usps import usps_hog
from bounds import greedy_curricula, optimal_curriculum, search_curriculum, subset_errors
from bounds.search import greedy_from_table
from bounds.table import neighbour_block

PEER = "scikit-learn's brute-force leave-one-out kNN"


def measure() -> Iterator[Measurement]:
    _compile()
    yield from _usps()
    yield from _letter()
    yield from _leaves()


def _compile() -> None:
    X, y = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 4
    optimal_curriculum(subset_errors(X, y).lower)
    search_curriculum(X, y)
    _peer_seconds(X, y, 1, [np.arange(2)])


def _labelled_rows(relative: str) -> tuple[np.ndarray, np.ndarray]:
    cells = np.loadtxt(DATA / relative, delimiter=",", dtype=str)
    return cells[:, 1:].astype(np.float64), np.unique(cells[:, 0], return_inverse=True)[1]


def _uniform_subsets(n_classes: int, count: int) -> list[np.ndarray]:
    draws = np.random.default_rng(0).random((4 * count, n_classes)) < 0.5
    return [np.flatnonzero(draw) for draw in draws if draw.sum() >= 2][:count]


def _peer_seconds(X: np.ndarray, y: np.ndarray, k: int, subsets: Iterable[np.ndarray]) -> float:
    """The peer's mean time for one subset."""

    def error(classes: np.ndarray) -> float:
        rows = np.isin(y, classes)
        model = KNeighborsClassifier(k, algorithm="brute").fit(X[rows], y[rows])
        return float(np.mean(model.predict(None) != y[rows]))

    return float(np.mean([cpu_seconds(partial(error, classes)) for classes in subsets]))


def _all_errors(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    return subset_errors(X, y, k).errors


def _usps() -> Iterator[Measurement]:
    split = usps_hog()
    X, y = np.vstack([split.X_train, split.X_test]), np.concatenate([split.y_train, split.y_test])
    for k in (1, 5):
        ours = float(np.median([cpu_seconds(partial(_all_errors, X, y, k)) for _ in range(3)]))
        peer = 1013 * _peer_seconds(X, y, k, _uniform_subsets(10, 40))
        method = f"{ours:.2f} s against {peer:.0f} s for {PEER}, extrapolated from 40 uniform subsets"
        yield Measurement(f"USPS HOG, 3,700 rows, all 1,013 subsets, k = {k}", peer / ours, "×", method, at_least=100)


def _letter_optimum() -> tuple[float, float, float, float]:
    """Seconds, peak gigabytes and the optimal and greedy totals. It runs in a fresh process, whose peak is its own."""
    _compile()
    X, y = _labelled_rows("letter/letter-recognition.data")
    costs, totals = [], []

    def work() -> None:
        costs.append(subset_errors(X, y).lower)
        totals.append(optimal_curriculum(costs[0]).total)

    seconds = cpu_seconds(work)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak / 1e9, totals[0], greedy_curricula(costs[0])[0].total


def _letter() -> Iterator[Measurement]:
    X, y = _labelled_rows("letter/letter-recognition.data")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, gigabytes, optimum, greedy = pool.submit(_letter_optimum).result()
    for k, work, ours in (
        (1, "all 2^26 subsets and the optimal order", seconds),
        (3, "all 2^26 subsets", cpu_seconds(partial(_all_errors, X, y, 3))),
    ):
        peer = _peer_seconds(X, y, k, _uniform_subsets(26, 20))
        method = f"{ours:.1f} s; {PEER} takes {peer:.2f} s for one subset (mean of 20 uniform subsets)"
        yield Measurement(f"letter, 20,000 rows, k = {k}, {work}", ours / peer, " peer subsets", method, at_most=40)
    yield Measurement("letter, k = 1, peak memory", gigabytes, " GB", "the whole process's resident peak", at_most=2)

    searched = search_curriculum(X, y).total
    method = f"totals: search {searched:.4f}, best greedy {greedy:.4f}, proven optimum {optimum:.4f}"
    yield Measurement(
        "letter, the searched order's excess over the optimum", 100 * (searched / optimum - 1), " %", method
    )


def _leaves() -> Iterator[Measurement]:
    raw, y = _labelled_rows("plant-leaves/data_Mar_64.txt")
    X, totals = scale(raw), []
    ours = cpu_seconds(lambda: totals.append(search_curriculum(X, y).total))
    rng = np.random.default_rng(0)
    peer = math.comb(100, 2) * _peer_seconds(X, y, 1, (rng.choice(100, 2, replace=False) for _ in range(1000)))
    greedy = greedy_from_table(neighbour_block(X, y, 100, 1, 0, len(y)), 1)[0]
    method = (
        f"{ours:.1f} s against {peer:.1f} s for {PEER} on all 4,950 pairs, extrapolated from 1,000; "
        f"total {totals[0]:.3f}, best greedy of {greedy.n_ties:,} tied starts {greedy.total:.3f}"
    )
    yield Measurement("plant-leaves margins, 100 classes, the easiest order", peer / ours, "×", method, at_least=1)
