"""One trial of Erdem et al.'s OCR experiment against the plain twin, and time against the number of members."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.harness import DATA, Measurement, cpu_seconds
from learners.ensemble import LearnPPMT
from learners.ensemble.scored import ScoredEnsemble
from tests.learners.ensemble.naive import PlainEnsemble

# Rows per class in the paper's table 1: three stages and the test set.
COUNTS = np.array(
    [
        [250, 250, 250, 0, 0, 250, 250, 250, 0, 0],
        [150, 0, 150, 250, 0, 150, 0, 150, 250, 0],
        [0, 150, 0, 150, 400, 0, 150, 0, 150, 400],
        [110, 114, 111, 114, 113, 111, 111, 113, 110, 112],
    ]
)
C, GAMMA = 1.0, 0.1
TRIAL = "optdigits, the paper's table 1, Learn++.MT, C = 1, gamma = 0.1, test set scored after every member"

Parts = list[tuple[np.ndarray, np.ndarray]]


def draw_parts() -> Parts:
    table = np.vstack([np.loadtxt(DATA / f"optdigits/optdigits.{part}", delimiter=",") for part in ("tra", "tes")])
    X, y = table[:, :-1] / 16, table[:, -1].astype(int)
    random = np.random.default_rng(0)
    pieces = [np.split(random.permutation(np.flatnonzero(y == c)), COUNTS[:, c].cumsum()) for c in range(10)]
    parts = [random.permutation(np.concatenate([piece[part] for piece in pieces])) for part in range(len(COUNTS))]
    return [(X[rows], y[rows]) for rows in parts]


def fast_trial(parts: Parts, n_estimators: int) -> np.ndarray:
    scored = ScoredEnsemble(LearnPPMT(n_estimators=n_estimators, C=C, gamma=GAMMA, random_state=0), parts[-1][0])
    return np.vstack([scored.add_stage(X, y) for X, y in parts[:-1]])


def plain_trial(parts: Parts, *, remember: bool) -> np.ndarray:
    twin = PlainEnsemble(dynamic=True, n_estimators=7, C=C, gamma=GAMMA, random_state=0, remember=remember)
    for X, y in parts[:-1]:
        twin.partial_fit(X, y)
    return np.array([twin.predict(parts[-1][0], n + 1) for n in range(len(twin.members))])


def timed(trial: Callable[[], np.ndarray], repeats: int = 1) -> tuple[float, np.ndarray]:
    results = []
    return min(cpu_seconds(lambda: results.append(trial())) for _ in range(repeats)), results[0]


def measure() -> Iterator[Measurement]:
    parts = draw_parts()
    fast, votes = timed(lambda: fast_trial(parts, 7), repeats=3)
    plain, plain_votes = timed(lambda: plain_trial(parts, remember=False))
    careful, _ = timed(lambda: plain_trial(parts, remember=True))
    yield Measurement("One OCR trial, 21 members", fast, " s", f"{TRIAL}; best of 3")
    yield Measurement(
        "OCR trial against the plain twin",
        plain / fast,
        "×",
        f"The twin fits `SVC` per member and predicts with every member afresh: {plain:.1f} s",
        at_least=6,
    )
    yield Measurement(
        "OCR trial against a twin that keeps its members' predictions",
        careful / fast,
        "×",
        f"The same twin, with each member predicting each set of rows once: {careful:.1f} s",
    )
    yield Measurement(
        "Votes equal to the plain twin's",
        100 * float(np.mean(votes == plain_votes)),
        " %",
        f"All {votes.size:,} test predictions of that trial",
        at_least=99.5,
    )
    few, _ = timed(lambda: fast_trial(parts, 14))
    many, _ = timed(lambda: fast_trial(parts, 56))
    yield Measurement(
        "Time for 4× the members",
        many / few,
        "×",
        f"The same trial with 168 members ({many:.1f} s) and with 42 ({few:.1f} s)",
        at_most=5,
    )
