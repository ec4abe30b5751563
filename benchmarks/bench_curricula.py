"""How many of all 10! class orders a curriculum, chosen from training rows alone, beats on test rows."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import DATA, Measurement
from benchmarks.usps import Split, usps_hog
from bounds import greedy_curricula, optimal_curriculum, order_distribution, subset_errors
from learners import StreamingLDA
from learners.subsets import subset_cv_errors, subset_test_errors

N_SPLITS = 5


def measure() -> Iterator[Measurement]:
    datasets: list[tuple[str, Callable[[int], Split], float | None]] = [
        ("USPS (190 training and 180 test rows a digit, HOG, 100 components)", _usps, 95),
        ("optdigits (40 % test, standardised)", _optdigits, 95),
        ("semeion (40 % test)", _semeion, None),
    ]
    for name, split, target in datasets:
        own, greedy, optimal = 100 * np.array([_shares_beaten(split(seed)) for seed in range(N_SPLITS)]).T
        method = (
            f"streaming LDA's average incremental test error, exact over all orders, mean of {N_SPLITS} splits "
            f"({own.min():.1f} to {own.max():.1f} %); by 1-NN bounds, the paper's greedy order beats "
            f"{greedy.mean():.1f} % and the optimal one {optimal.mean():.1f} %"
        )
        work = f"{name}: orders beaten by the optimum of the cross-validated cost"
        yield Measurement(work, own.mean(), " %", method, at_least=target)


def _shares_beaten(split: Split) -> list[float]:
    learner, masks = StreamingLDA(), np.arange(1 << split.n_classes)
    own_cost = subset_cv_errors(learner, split.X_train, split.y_train, split.n_classes, masks)
    bound = subset_errors(split.X_train, split.y_train).lower
    curricula = [optimal_curriculum(own_cost), greedy_curricula(bound)[0], optimal_curriculum(bound)]
    on_test = order_distribution(subset_test_errors(learner, *split, masks))
    return [on_test.percentile(curriculum.order).beats for curriculum in curricula]


def _usps(seed: int) -> Split:
    return _transformed(usps_hog(seed), PCA(100, svd_solver="covariance_eigh"))


def _optdigits(seed: int) -> Split:
    cells = np.vstack([np.loadtxt(DATA / "optdigits" / f"optdigits.{part}", delimiter=",") for part in ("tra", "tes")])
    return _transformed(_split(cells[:, :-1], cells[:, -1].astype(np.int64), seed), StandardScaler())


def _semeion(seed: int) -> Split:
    cells = np.loadtxt(DATA / "semeion" / "semeion.data.gz")
    return _split(cells[:, :256], cells[:, 256:].argmax(axis=1), seed)


def _split(X: np.ndarray, y: np.ndarray, seed: int) -> Split:
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=seed)
    return Split(X_train, y_train, X_test, y_test, 10)


def _transformed(split: Split, transformer: PCA | StandardScaler) -> Split:
    transformer.fit(split.X_train)
    return split._replace(X_train=transformer.transform(split.X_train), X_test=transformer.transform(split.X_test))
