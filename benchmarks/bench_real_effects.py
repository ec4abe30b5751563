"""How often a real effect is found under the default settings, and whether the advice holds on fresh rows."""

import io
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr
from typing import Any

import numpy as np

import sweeps
from benchmarks.harness import DATA, Measurement
from benchmarks.simulated_sweeps import RandomSubspace, skewed_rows, studied
from sweeps.analysis.study.study import Study
from sweeps.spec import presets

_SPLITS = 100
_SEARCHES = 24
_REPLAY = {"type": "online-logistic", "replay": 20}
_SEARCH = {"count": 0, "curricula": ["searched"]}
_SUBSPACES = [
    {"name": f"{n}", "type": RandomSubspace, "params": {"n_features": n}, "batch_size": "step"} for n in (25, 19)
]


def measure() -> Iterator[Measurement]:
    logging.disable(logging.WARNING)
    with redirect_stderr(io.StringIO()):
        yield from _on_digits()
        yield _seed_dominated_lead()
        yield from _on_skewed_classes()
        yield _rows_needed()


def _share(work: str, hits: Iterable[object], method: str, **target: float) -> Measurement:
    return Measurement(work, 100 * float(np.mean([bool(hit) for hit in hits])), " %", method, **target)


def _class_order(source: object, learners: list[Any], **orders: object) -> dict[str, Any]:
    orders = {"increment": 2, **orders}
    data = {"source": source}
    return {"kind": "class-order", "data": data, "orders": orders, "scoring": {"every": "step"}, "learners": learners}


def _digit_studies(learners: list[Any], **orders: object) -> Iterator[Study]:
    return (studied(_class_order("digits", learners, **orders) | {"seed": seed}) for seed in range(_SPLITS))


def _on_digits() -> Iterator[Measurement]:
    method = f"{_SPLITS} splits, in steps of two classes"
    for name, learner, target in (("`nearest-mean`", "nearest-mean", 95), ("logistic with replay", _REPLAY, 75)):
        found = (each.order_matters for study in _digit_studies([learner]) for each in study.verdicts.values())
        yield _share(f"Digits, 100 class orders of {name}: order is found to matter", found, method, at_least=target)
    confirmed = (each.recommended for study in _digit_studies([_REPLAY], **_SEARCH) for each in study.verdicts.values())
    yield _share("Digits, logistic with replay: the searched order is confirmed", confirmed, method, at_least=80)


def _seed_dominated_lead() -> Measurement:
    truth = studied(_class_order("digits", _SUBSPACES, count=2, repeats=300, reruns=0))
    wide, narrow = (cohort.over_trials("shown") for cohort in truth.plain)
    contests = (study.leads.contest(study.plain, study.score_column) for study in _digit_studies(_SUBSPACES))
    found = (contest.has_winner and contest.ranking[0].config == "25" for contest in contests)
    method = f"{_SPLITS} splits. The true lead is {wide[0] - narrow[0]:.1%}, and one run's deviation {narrow[1]:.1%}"
    return _share("Digits, two learners whose seed counts most: the better one is found", found, method, at_least=75)


def _on_skewed_classes() -> Iterator[Measurement]:
    gains = []
    for seed in range(_SEARCHES):
        X, y = skewed_rows(seed, 22_000, distance=0.7)
        spec = _class_order((X[:1200], y[:1200]), [_REPLAY], **_SEARCH)
        spec["data"]["test"] = X[1200:2000], y[1200:2000]
        [verdict] = studied(spec).verdicts.values()
        if verdict.recommended:
            spec["data"]["test"] = X[2000:], y[2000:]
            [fresh] = studied(spec).confirmations  # the search sees no test rows, and so finds the same order
            gains.append(fresh.found["balanced_accuracy"].mean() - fresh.fresh["balanced_accuracy"].mean())
    method = f"{len(gains)} recommended in {_SEARCHES} searches, on 20,000 fresh rows. Least gain: {min(gains):.1%}"
    work = "One class of eight has 60 % of the rows"
    yield _share(f"{work}: the order lowers the final balanced accuracy", np.less(gains, 0), method, at_most=5)
    yield Measurement(f"{work}: its mean gain in that", 100 * float(np.mean(gains)), " points", method, at_least=0)


def _rows_needed() -> Measurement:
    """The quickstart's digits are a third of the optdigits. Draws of its size leave the rest as fresh rows."""
    table = np.vstack([np.loadtxt(DATA / "optdigits" / f"optdigits.{part}", delimiter=",") for part in ("tra", "tes")])
    X, y = table[:, :-1] / 16, table[:, -1].astype(int)
    quickstart = presets.values("quickstart", local_files=False) | {"features": {"scale": "none"}}
    holds = []
    for seed in range(_SPLITS):
        train, test, fresh = np.split(np.random.default_rng(seed).permutation(len(y)), [1078, 1797])
        spec = quickstart | {"data": {"source": (X[train], y[train]), "test": (X[test], y[test])}}
        for config, few, margin in _first_rows(spec):
            usual = _final_accuracy(config, X[train], y[train], X[fresh], y[fresh], count=30)
            own = _final_accuracy(config, X[train[few]], y[train[few]], X[fresh], y[fresh], count=0, fixed=["as-given"])
            holds.append(own >= usual - margin)
    method = f"{len(holds)} numbers named in {_SPLITS} splits, for two learners; each trained on just those rows"
    return _share("The quickstart's number of rows holds on fresh rows, within its margin", holds, method, at_least=90)


def _first_rows(spec: dict[str, Any]) -> list[tuple[str, list[int], float]]:
    """For each learner that the answer names a number of rows for: those rows, and the margin."""
    with tempfile.TemporaryDirectory() as out:
        results = sweeps.run(spec, out, executor="serial", tracking=False, report=False)
        named = re.findall(
            r"For ([\w-]+), use (?:(?!For ).)*?first (\d+) rows .*? within ([\d.]+)", results.findings[1]
        )
        return [(name, results.easiest_order(name)[0][: int(n)], float(margin) / 100) for name, n, margin in named]


def _final_accuracy(learner: str, X: Any, y: Any, X_test: Any, y_test: Any, **orders: object) -> float:
    spec = {
        "kind": "sample-order",
        "data": {"source": (X, y), "test": (X_test, y_test)},
        "features": {"scale": "none"},
        "orders": orders,
        "scoring": {"every": "step"},
        "learners": [learner],
    }
    return studied(spec).plain[0].mean("final_accuracy")
