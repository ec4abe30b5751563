"""The tuned learners against the loops that a researcher would otherwise write.

ORDERSWEEP_ORDERS lowers the number of orders from 100, for a quick look.
"""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from river.linear_model import SoftmaxRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import SGDClassifier

from benchmarks.harness import Measurement, cpu_seconds
from benchmarks.usps import Split, usps_hog
from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from learners.curves import Workload, tuned_stream
from tests.learners.twins import twin_of

ORDERS = int(os.environ.get("ORDERSWEEP_ORDERS", 100))
CALLS_PER_ORDER = 20
WARM_ROWS = 100  # a peer learns these untimed, so that it knows all classes and its subspace is full


def measure() -> Iterator[Measurement]:
    yield from _every_sample(usps_hog())
    yield Measurement(
        "Peak memory, 19,000 training and 18,000 test rows",
        _in_new_process(_ten_times_the_rows) / 1e9,
        " GB",
        "Resident size of a process that runs all four learners on 612 features, scoring the first 300 samples each",
        at_most=2,
    )
    yield from _embeddings()


def _every_sample(data: Split) -> Iterator[Measurement]:
    logistic, lda, subspace = OnlineLogisticRegression(), StreamingLDA(), IncrementalLDAaPCA(n_components=20)
    ours = {estimator: _our_step(estimator, data) for estimator in (logistic, lda, subspace)}
    rows: list[tuple[str, Any, Callable[[Split, int], float], int, float | None]] = [
        ("Online logistic against `SGDClassifier`", logistic, sgd_step, 200, 300),
        ("Online logistic against a NumPy loop", logistic, partial(_twin_step, logistic), 600, 60),
        ("Online logistic against River's `SoftmaxRegression`", logistic, _river_step, 2, None),
        ("Streaming LDA against refitting `LinearDiscriminantAnalysis`", lda, _refit_step, 10, 200),
        ("iLDAaPCA, k = 20, against its NumPy twin", subspace, partial(_twin_step, subspace), 400, 3),
    ]
    for work, estimator, peer_step, n_steps, target in rows:
        peer = peer_step(data, n_steps)
        method = (
            f"USPS HOG, every sample scored: {ours[estimator] * 1e6:.0f} µs a step over {ORDERS} orders with set-up, "
            f"against {peer * 1e3:,.2f} ms over {n_steps} steps"
        )
        yield Measurement(work, peer / ours[estimator], "×", method, at_least=target)


def _score_every_sample(estimator: Any, workload: Workload, rows: np.ndarray) -> None:
    stream = tuned_stream(estimator, workload, 1)
    assert stream is not None
    for part in np.array_split(rows, CALLS_PER_ORDER):
        stream.advance(part, np.arange(1, len(part) + 1))


def _order(data: Split, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).permutation(len(data.y_train))


def _our_step(estimator: Any, data: Split) -> float:
    _score_every_sample(estimator, Workload(*data), _order(data)[:40])  # compiles
    workload, start = Workload(*data), time.process_time()
    for seed in range(ORDERS):
        _score_every_sample(estimator, workload, _order(data, seed))
    return (time.process_time() - start) / (ORDERS * len(data.y_train))


def _peer_step(data: Split, n_steps: int, learn: Callable[[Any, Any], object], predict: Callable[[], Any]) -> float:
    rows = _order(data)
    for row in rows[:WARM_ROWS]:
        learn(data.X_train[row], data.y_train[row])
    start = time.process_time()
    for row in rows[WARM_ROWS : WARM_ROWS + n_steps]:
        learn(data.X_train[row], data.y_train[row])
        np.mean(predict() != data.y_test)
    return (time.process_time() - start) / n_steps


def _twin_step(estimator: Any, data: Split, n_steps: int) -> float:
    twin = twin_of(estimator, data.X_train.shape[1])
    return _peer_step(data, n_steps, twin.learn, lambda: twin.predict(data.X_test))


def sgd_step(data: Split, n_steps: int) -> float:
    peer, classes = SGDClassifier(loss="log_loss"), np.arange(data.n_classes)
    return _peer_step(
        data, n_steps, lambda x, y: peer.partial_fit([x], [y], classes), lambda: peer.predict(data.X_test)
    )


def _river_step(data: Split, n_steps: int) -> float:
    peer, test = SoftmaxRegression(), [dict(enumerate(row)) for row in data.X_test.tolist()]
    return _peer_step(
        data,
        n_steps,
        lambda x, y: peer.learn_one(dict(enumerate(x.tolist())), int(y)),
        lambda: np.array([peer.predict_one(row) for row in test]),
    )


def _refit(data: Split, rows: np.ndarray) -> float:
    X, y = data.X_train[rows], data.y_train[rows]
    return cpu_seconds(lambda: LinearDiscriminantAnalysis().fit(X, y).predict(data.X_test))


def _refit_step(data: Split, n_steps: int) -> float:
    """The cost grows along the sequence, so the steps are spread evenly over it."""
    rows = _order(data)
    return float(np.mean([_refit(data, rows[: int((i + 0.5) / n_steps * len(rows))]) for i in range(n_steps)]))


def _in_new_process(work: Callable[[], Any]) -> Any:
    # A forked or spawned child starts with its parent's peak; one from the fork server does not.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work).result()


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _ten_times_the_rows() -> int:
    data = usps_hog()
    train, test = np.arange(19_000) // 10, np.arange(18_000) // 10
    workload = Workload(data.X_train[train], data.y_train[train], data.X_test[test], data.y_test[test], data.n_classes)
    rows = np.random.default_rng(0).permutation(len(train))[:300]
    for estimator in (OnlineLogisticRegression(), StreamingLDA(), IncrementalLDAaPCA(), NearestClassMean()):
        stream = tuned_stream(estimator, workload, 1)
        assert stream is not None
        stream.advance(rows, np.arange(1, len(rows) + 1))
    return _peak_bytes()


def _embeddings() -> Iterator[Measurement]:
    ours, peak = _in_new_process(_our_embedding_order)
    data = _embedding_data()
    # The mean of steps 3 and 8 stands for all ten, since the cost is linear in the rows.
    peer = 10 * np.mean([_refit(data, np.flatnonzero(data.y_train < 10 * step)) for step in (3, 8)])
    setting = "50,000 training and 10,000 test rows of 768 features, 100 classes, 10 a step"
    yield Measurement(
        "Streaming LDA on embeddings against refitting `LinearDiscriminantAnalysis`",
        float(peer / ours),
        "×",
        f"{setting}: {ours:.1f} s an order over 2 orders with set-up, against {peer:.0f} s from steps 3 and 8",
        at_least=10,
    )
    yield Measurement("Peak memory on those embeddings", peak / 1e9, " GB", "Resident size, data included", at_most=4)


def _embedding_data() -> Split:
    rng = np.random.default_rng(0)
    centres, y = 0.15 * rng.normal(size=(100, 768)), np.arange(60_000) % 100
    X = rng.normal(size=(len(y), 768))
    X += centres[y]
    return Split(X[:50_000], y[:50_000], X[50_000:], y[50_000:], 100)


def _our_embedding_order() -> tuple[float, int]:
    data, rng = _embedding_data(), np.random.default_rng(0)
    StreamingLDA().fit(data.X_train[:2], data.y_train[:2])  # compiles
    workload, start = Workload(*data), time.process_time()
    for _ in range(2):
        stream = tuned_stream(StreamingLDA(), workload, 5000)
        assert stream is not None
        for classes in rng.permutation(100).reshape(10, 10):
            rows = rng.permutation(np.flatnonzero(np.isin(data.y_train, classes)))
            stream.advance(rows, np.array([len(rows)]))
    return (time.process_time() - start) / 2, _peak_bytes()
