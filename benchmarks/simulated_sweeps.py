"""Real sweeps on made-up data whose truth is known: where order has no effect at all, and where it has one."""

import tempfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from sweeps.analysis.significance import Difference
from sweeps.analysis.study.part_scores import merit
from sweeps.analysis.study.study import Study
from sweeps.driver.running import launching
from sweeps.execution.options import Execution
from sweeps.spec.loading import load_spec

CASES = ("class", "domain", "sample", "grouped", "noisy", "skewed", "copied", "drifting")
_CLASSES = 10
_DOMAINS = 4
_SPARE = 12  # features that say nothing of the class
_TRAINING_ROWS = 400
_GROUP_ROWS = 5
_ORDERS = 30
_COPIES = 3
_SKEWED_LABELS = np.array([*range(_CLASSES), *[0] * 10])  # one class has 55 % of the rows
_DRIFT = 0.5  # the deviation of each class mean over time
_DRIFT_ROWS = 300  # after which its correlation has fallen to 1/e


class Jittery:
    """The nearest mean, with its means thrown off along the spare features, in a direction that the first row sets.

    All directions are equally bad on new rows, so the order changes only which test rows are lucky. With `own_noise`,
    the distance varies too: with the seed, and from run to run.
    """

    def __init__(self, distance: float = 1.0, own_noise: float = 0.0, random_state: int | None = None) -> None:
        self.distance = distance
        self.own_noise = own_noise
        self.random_state = random_state
        self._sums = np.zeros((_CLASSES, _CLASSES + _SPARE))
        self._counts = np.zeros(_CLASSES)
        self._jitter = np.zeros((_CLASSES, _SPARE))

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> None:
        if not self._counts.any():
            first_row = zlib.crc32(X[0].tobytes())
            of_seed = np.random.default_rng(self.random_state).normal()
            of_run = np.random.default_rng([self.random_state or 0, first_row]).normal()
            directions = np.linalg.qr(np.random.default_rng(first_row).normal(size=(_SPARE, _CLASSES)))[0].T
            self._jitter = self.distance * np.exp(self.own_noise * (of_seed + of_run)) * directions
        np.add.at(self._sums, y, X)
        np.add.at(self._counts, y, 1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        taught = np.flatnonzero(self._counts)
        means = self._sums / np.maximum(self._counts, 1)[:, None]
        means[:, _CLASSES:] += self._jitter
        means = means[taught]
        return taught[(X @ means.T - np.square(means).sum(axis=1) / 2).argmax(axis=1)]


@dataclass
class World:
    """One training set, and the population that it comes from."""

    case: str
    has_effect: bool
    seed: int

    def __post_init__(self) -> None:
        random = np.random.default_rng(self.seed)
        self._means = np.zeros((_CLASSES, _CLASSES + _SPARE))
        self._means[:, :_CLASSES] = 2.2 * np.eye(_CLASSES)
        self._shifts = np.zeros((_DOMAINS, _CLASSES + _SPARE))
        if self.has_effect:
            self._means[:, :_CLASSES] = random.normal(size=(_CLASSES, 3)) @ random.normal(size=(3, _CLASSES)) * 0.6
            if self.case == "domain":
                self._shifts = random.normal(size=self._shifts.shape) * np.array([[0], [0.2], [0.5], [1]])
        self.training = self.rows(_TRAINING_ROWS, random, "training")
        if not self.has_effect:
            self._make_symmetric(random)

    def rows(self, count: int, random: np.random.Generator, name: str) -> pd.DataFrame:
        """New rows. Those of a group have one class, and share most of their noise. Copies share all of it."""
        size = {"grouped": _GROUP_ROWS, "copied": _COPIES}.get(self.case, 1)
        groups = np.arange(count) // size
        labels = _SKEWED_LABELS[groups % len(_SKEWED_LABELS)] if self.case == "skewed" else groups % _CLASSES
        domains = (groups + groups // 20) % _DOMAINS  # which gives every domain its share of each class
        width = self._means.shape[1]
        noise = 0.8 * random.normal(size=(groups[-1] + 1, width))[groups] + 0.6 * random.normal(size=(count, width))
        if self.case == "copied":
            noise = noise[groups * size]
        if self.case == "drifting" and name == "test":
            noise += _wandering(count, width, random)[np.arange(count), labels]
        frame = pd.DataFrame(self._means[labels] + self._shifts[domains] + noise).add_prefix("x")
        if self.case == "domain":
            frame["domain"] = domains
        if self.case == "grouped":
            frame["group"] = [f"{name} {group}" for group in groups]
        return frame.assign(label=labels)

    def study(self, n_test: int, draw: int, **orders: object) -> Study:
        """A sweep on the training set, with test rows of its own."""
        test = self.rows(n_test, np.random.default_rng([self.seed, n_test, draw]), "test")
        return studied(self._spec(test, {"count": _ORDERS, **orders}))

    def truth(self, n_test: int = 20_000) -> Study:
        """The same orders and more, on a large fresh sample."""
        if self.case == "noisy":  # its truth is a mean over seeds too
            return self.study(n_test // 2, draw=0, count=2 * _ORDERS, reruns=0, repeats=12)
        return self.study(n_test, draw=0, count=3 * _ORDERS, reruns=0)

    def _make_symmetric(self, random: np.random.Generator) -> None:
        """Give each class exactly its true mean, so that no order is better than another on new rows.

        Each domain throws the means off by the same amounts, along spare features of its own.
        """
        features = self.training.filter(like="x")
        cells = [self.training[key] for key in ("label", "domain") if key in self.training]
        X = features.to_numpy() - features.groupby(cells).transform("mean").to_numpy() + self._means[cells[0]]
        if self.case == "domain":
            width = _SPARE // _DOMAINS
            offsets = random.normal(size=(_CLASSES, width))
            columns = _CLASSES + width * cells[1].to_numpy()[:, None] + np.arange(width)
            X[np.arange(len(X))[:, None], columns] += offsets[cells[0]]
        self.training[features.columns] = X

    def _spec(self, test: pd.DataFrame, orders: dict[str, object]) -> dict[str, Any]:
        data = {"source": self.training, "test": test, "label": "label"}
        data |= {key: key for key in ("group", "domain") if key in test}
        if self.case == "drifting":
            rows = pd.concat([self.training, test], ignore_index=True)
            data = {"source": rows, "test": len(test) / len(rows), "split": "latest", "label": "label"}
        kind = {"domain": "domain", "sample": "sample", "drifting": "sample"}.get(self.case, "class")
        if kind == "class":
            orders = orders | {"increment": 2}
        every: int | str = "step"
        if kind == "sample" and self.has_effect:
            every = 20
            orders = orders | {"sample_curricula": ["typical-first-per-class", "hard-first-per-class"]}
        return {
            "kind": f"{kind}-order",
            "seed": self.seed,
            "data": data,
            "features": {"scale": "none"},
            "orders": orders,
            "scoring": {"every": every},
            "learners": self._learners(),
        }

    def _learners(self) -> list[object]:
        """A second learner comes only where order has an effect, so that no claim is shared with it where none has."""
        if self.case == "noisy" or (self.case in ("sample", "drifting") and not self.has_effect):
            params = {"own_noise": 0.15 if self.case == "noisy" else 0.0}
            jittery = {"name": "jittery", "type": Jittery, "batch_size": "step", "params": params}
            return [jittery, "nearest-mean"] if self.has_effect else [jittery]
        return ["nearest-mean", "streaming-lda"] if self.has_effect else ["nearest-mean"]


class RandomSubspace:
    """The nearest mean on some features, which its seed picks. That moves its score more than any order does."""

    def __init__(self, n_features: int, random_state: int | None = None) -> None:
        self.n_features = n_features
        self.random_state = random_state
        self._means: dict[int, np.ndarray] = {}

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self._means |= {label: X[y == label].mean(axis=0) for label in np.unique(y)}

    def predict(self, X: np.ndarray) -> np.ndarray:
        random = np.random.default_rng([self.random_state or 0, self.n_features])
        kept = random.permutation(X.shape[1])[: self.n_features]
        means = np.array(list(self._means.values()))[:, kept]
        return np.array(list(self._means))[(X[:, kept] @ means.T - np.square(means).sum(axis=1) / 2).argmax(axis=1)]


def skewed_rows(seed: int, n_rows: int, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Eight classes, of which the first has 60 % of the rows. At a distance of 0, the labels are noise."""
    random = np.random.default_rng(seed)
    means = distance * random.normal(size=(8, 10))
    labels = random.choice(8, n_rows, p=[0.6, *[0.4 / 7] * 7])
    return means[labels] + random.normal(size=(n_rows, 10)), labels


def noise_spec(seed: int) -> dict[str, Any]:
    return {
        "kind": "class-order",
        "data": {"source": skewed_rows(seed, 1000, distance=0)},
        "orders": {"count": _ORDERS, "increment": 2},
        "scoring": {"every": "step"},
        "learners": ["streaming-lda", {"type": "online-logistic", "replay": 20}],
    }


def _wandering(count: int, width: int, random: np.random.Generator) -> np.ndarray:
    """By row and class: how far the class's mean has drifted."""
    kept = np.exp(-1 / _DRIFT_ROWS)
    steps = random.normal(size=(count, _CLASSES, width))
    steps[1:] *= np.sqrt(1 - kept**2)
    return _DRIFT * lfilter([1], [1, -kept], steps, axis=0)


def studied(spec: dict[str, Any]) -> Study:
    """A sweep's verdicts, without the time that its report takes."""
    with (
        tempfile.TemporaryDirectory() as out,
        launching([load_spec(spec)], out, Execution("serial"), None, tracking=False) as [launch],
        launch.sweep.storing(launch.folder, launch.backends) as stored,
    ):
        study = Study(stored)
        _ = study.verdicts, study.leads  # while the folder is there
        return study


def claims_an_effect(study: Study) -> bool:
    return any(each.order_matters or each.order_matters_final or each.recommended for each in study.verdicts.values())


def gains_cover(study: Study, truth: Study) -> list[bool]:
    """For each order that might be recommended, whether its interval holds its true gain."""
    covered = []
    for label, verdict in study.verdicts.items():
        [cohort] = [each for each in truth.plain if each.label == label]
        own = truth.trials[truth.trials["config"] == label]
        for candidate in verdict.candidates:
            measure = candidate.aim.score
            score = own[measure][own["order_id"] == candidate.order.order_id].mean()
            covered.append(_holds(candidate.gain, float(merit(measure, score - cohort.mean(measure)))))
    return covered


def leads_cover(study: Study, truth: Study) -> list[bool]:
    """For the kind's score and for the final accuracy."""
    cohorts = {cohort.label: cohort for cohort in truth.plain}
    covered = []
    for each in study.leads.all_comparisons():
        lead = cohorts[each.first.label].mean(each.measure) - cohorts[each.second.label].mean(each.measure)
        covered.append(_holds(each.lead, float(merit(each.measure, lead))))
    return covered


def _holds(estimate: Difference, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high
