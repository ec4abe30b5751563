"""The linear learners as a user first meets them: a table, the command, and no key beyond the data and the learner."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler

import sweeps
from benchmarks.bench_learners import sgd_step
from benchmarks.command import run_sweep
from benchmarks.harness import Measurement
from benchmarks.mnist import read_mnist
from benchmarks.usps import Split, usps_hog

N_ROWS = 1900
PEER_STEPS = 400
LEARNERS = ("online-logistic", "nearest-mean", "ilda-apca", "streaming-lda")
_SPEC = 'kind = "sample-order"\ndata = {{ source = "train.csv", test = "test.csv" }}\nlearners = ["{}"]\n'


def measure() -> Iterator[Measurement]:
    images, labels = read_mnist("train", 2 * N_ROWS)
    X, y = images.reshape(len(images), -1).astype(float), labels.astype(np.int64)
    yield from _commands("MNIST", Split(X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:], 10), LEARNERS, target=200)
    yield from _commands("USPS HOG", usps_hog(), LEARNERS[:1], target=None)


def _commands(title: str, data: Split, learners: tuple[str, ...], target: float | None) -> Iterator[Measurement]:
    scaler = StandardScaler().fit(data.X_train)  # once and untimed, which favours the peer
    scaled = data._replace(X_train=scaler.transform(data.X_train), X_test=scaler.transform(data.X_test))
    peer = sgd_step(scaled, PEER_STEPS) * len(data.y_train)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_table(folder / "train.csv", data.X_train, data.y_train)
        _write_table(folder / "test.csv", data.X_test, data.y_test)
        for learner in learners:
            spec = folder / f"{learner}.toml"
            spec.write_text(_SPEC.format(learner))
            run_sweep(spec, folder / f"warm-{learner}", "--no-tracking", "--set=orders.count=1")  # compiles
            seconds = run_sweep(spec, folder / learner).seconds
            trials = sweeps.load(folder / learner).trials["seconds"]
            yield Measurement(
                f"{title} as a table, `{learner}`: a trial against a loop over `SGDClassifier`",
                peer / trials.mean(),
                "×",
                f"{trials.mean():.3f} s against {peer:.1f} s",
                at_least=target if learner == "online-logistic" else None,
            )
            yield Measurement(
                "The whole command, with reading, report and MLflow",
                peer * len(trials) / seconds,
                "×",
                f"{seconds:.1f} s for {len(trials)} orders",
                at_least=target if learner == "online-logistic" else None,
            )


def _write_table(path: Path, X: np.ndarray, y: np.ndarray) -> None:
    header = ",".join([*(f"x{column}" for column in range(X.shape[1])), "digit"])
    np.savetxt(path, np.column_stack([X, y]), "%.6g", ",", header=header, comments="")
