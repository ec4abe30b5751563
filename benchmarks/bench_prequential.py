"""The test-then-train error: how its time grows with the rows, and how it stands beside River's own loop."""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from river import evaluate, linear_model, metrics

import sweeps
from benchmarks.harness import Measurement, cpu_seconds

_ROWS, _FEATURES, _CLASSES = 10_000, 20, 5


def measure() -> Iterator[Measurement]:
    _seconds("online-logistic", 100)
    short, long = (_seconds("online-logistic", n_rows) for n_rows in (_ROWS, 10 * _ROWS))
    method = f"online-logistic: {long:.2f} s against {short:.2f} s"
    yield Measurement(f"A stream of {10 * _ROWS:,} rows against {_ROWS:,}", long / short, "×", method, at_most=12)
    X, y = _stream(_ROWS)
    rows = [(dict(enumerate(row)), label) for row, label in zip(X.tolist(), y.tolist(), strict=True)]
    peer = cpu_seconds(
        partial(evaluate.progressive_val_score, rows, linear_model.SoftmaxRegression(), metrics.Accuracy())
    )
    for learner, ours in (
        ("online-logistic", short),
        ("River's softmax", _seconds("river.linear_model.SoftmaxRegression", _ROWS)),
    ):
        yield Measurement(
            f"{learner} against progressive_val_score", ours / peer, "×", f"{ours:.2f} s against {peer:.2f} s"
        )


def _stream(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    y = random.integers(_CLASSES, size=n_rows)
    return random.normal(size=(_CLASSES, _FEATURES))[y] + random.normal(size=(n_rows, _FEATURES)), y


def _seconds(learner: str, n_rows: int) -> float:
    """Of one trial that predicts every row."""
    tables = {"data": {"source": _stream(n_rows), "test": 0}, "orders": {"count": 1}, "scoring": {"prequential": True}}
    with tempfile.TemporaryDirectory() as out:
        spec = {"kind": "sample-order", "learners": [learner], **tables}
        return float(sweeps.run(spec, out, executor="serial", tracking=False).trials["seconds"].iloc[0])
