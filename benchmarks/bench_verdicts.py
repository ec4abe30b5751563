"""How often verdicts are false, how often intervals hold the truth, and how often a real effect is found."""

import io
import itertools
import logging
from collections.abc import Iterator
from contextlib import redirect_stderr
from typing import Any

import numpy as np

from benchmarks.harness import Measurement
from benchmarks.simulated_sweeps import CASES, World, claims_an_effect, gains_cover, leads_cover, studied
from sweeps.analysis.study.verdicts import Verdict

_TEST_ROWS = (100, 2000)
_WORLDS = 40
_DRAWS = 5  # of test rows, for each world that has an effect
_SWEEPS = _WORLDS * _DRAWS


def measure() -> Iterator[Measurement]:
    logging.disable(logging.WARNING)
    with redirect_stderr(io.StringIO()):
        for case in CASES:
            yield from _false_alarms(case)
            yield from _coverage(case)
        yield from _on_digits()


def _false_alarms(case: str) -> Iterator[Measurement]:
    for n_test in _TEST_ROWS:
        alarms = [claims_an_effect(World(case, False, seed).study(n_test, draw=0)) for seed in range(_SWEEPS)]
        work = f"{case}, {n_test:,} test rows: order is said to matter, or one is recommended, where it has no effect"
        yield Measurement(work, 100 * float(np.mean(alarms)), " %", f"{_SWEEPS} sweeps", at_most=5)


def _coverage(case: str) -> Iterator[Measurement]:
    checks = {"gain": gains_cover, "lead": leads_cover}
    covered: dict[tuple[int, str], list[bool]] = {key: [] for key in itertools.product(_TEST_ROWS, checks)}
    for seed in range(_WORLDS):
        world = World(case, True, seed)
        truth = world.truth()
        for n_test, draw in itertools.product(_TEST_ROWS, range(_DRAWS)):
            study = world.study(n_test, draw)
            for name, check in checks.items():
                covered[n_test, name] += check(study, truth)
    for (n_test, name), hits in covered.items():
        work = f"{case}, {n_test:,} test rows: the interval of a {name} covers the truth"
        yield Measurement(work, 100 * float(np.mean(hits)), " %", f"{len(hits)} in {_SWEEPS} sweeps", at_least=90)


def _on_digits() -> Iterator[Measurement]:
    method = f"{_SWEEPS} splits, in steps of two classes"
    found = [each.order_matters for each in _digit_verdicts("nearest-mean", {"count": 100})]
    work = "Digits, 100 class orders of `nearest-mean`: order is found to matter"
    yield Measurement(work, 100 * float(np.mean(found)), " %", method, at_least=95)
    learner = {"type": "online-logistic", "replay": 20}
    found = [bool(each.recommended) for each in _digit_verdicts(learner, {"count": 0, "curricula": ["searched"]})]
    work = "Digits, `online-logistic` with replay: the searched order is confirmed"
    yield Measurement(work, 100 * float(np.mean(found)), " %", method, at_least=80)


def _digit_verdicts(learner: object, orders: dict[str, Any]) -> Iterator[Verdict]:
    spec = {
        "kind": "class-order",
        "data": {"source": "digits"},
        "orders": {"increment": 2, **orders},
        "scoring": {"every": "step"},
        "learners": [learner],
    }
    for seed in range(_SWEEPS):
        yield from studied(spec | {"seed": seed}).verdicts.values()
