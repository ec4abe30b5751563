"""How often verdicts are false, and how often intervals hold the truth."""

import io
import itertools
import logging
from collections.abc import Iterator
from contextlib import redirect_stderr

import numpy as np

from benchmarks.harness import Measurement
from benchmarks.simulated_sweeps import CASES, World, claims_an_effect, gains_cover, leads_cover, noise_spec, studied

_WORLDS = 40
_DRAWS = 5  # of test rows, for each world that has an effect
_SWEEPS = _WORLDS * _DRAWS


def measure() -> Iterator[Measurement]:
    logging.disable(logging.WARNING)
    with redirect_stderr(io.StringIO()):
        for case in CASES:
            yield from _false_alarms(case)
            yield from _coverage(case)
        yield _on_noise()


def _test_rows(case: str) -> tuple[int, int]:
    """Drift that outlasts the test rows cannot be seen in them, so the drifting stream has more."""
    return (800, 2000) if case == "drifting" else (100, 2000)


def _false_alarms(case: str) -> Iterator[Measurement]:
    for n_test in _test_rows(case):
        alarms = [claims_an_effect(World(case, False, seed).study(n_test, draw=0)) for seed in range(_SWEEPS)]
        work = f"{case}, {n_test:,} test rows: order is said to matter, or one is recommended, where it has no effect"
        yield Measurement(work, 100 * float(np.mean(alarms)), " %", f"{_SWEEPS} sweeps", at_most=5)


def _coverage(case: str) -> Iterator[Measurement]:
    checks = {"gain": gains_cover, "lead": leads_cover}
    covered: dict[tuple[int, str], list[bool]] = {key: [] for key in itertools.product(_test_rows(case), checks)}
    for seed in range(_WORLDS):
        world = World(case, True, seed)
        truth = world.truth()
        for n_test, draw in itertools.product(_test_rows(case), range(_DRAWS)):
            study = world.study(n_test, draw)
            for name, check in checks.items():
                covered[n_test, name] += check(study, truth)
    for (n_test, name), hits in covered.items():
        work = f"{case}, {n_test:,} test rows: the interval of a {name} covers the truth"
        yield Measurement(work, 100 * float(np.mean(hits)), " %", f"{len(hits)} in {_SWEEPS} sweeps", at_least=90)


def _on_noise() -> Measurement:
    studies = (studied(noise_spec(seed)) for seed in range(_SWEEPS))
    alarms = [
        claims_an_effect(study) or any(each.better for each in study.leads.all_comparisons()) for study in studies
    ]
    work = "Skewed labels that have nothing to do with the features: a claim on order, or on the better learner"
    return Measurement(work, 100 * float(np.mean(alarms)), " %", f"{_SWEEPS} sweeps", at_most=5)
