"""What twenty runs find, against the best of 40 random orders and against the search of the first release."""

import io
import json
import logging
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import sweeps
from benchmarks.harness import Measurement
from benchmarks.released_search import gains_of_classes
from benchmarks.task_cases import CASES, Case, loaded_case

_ROOT = Path(__file__).parents[1]
_RELEASE = "2598ee4"
_SWEEPS = 12
_SWEEPS_OF_CLASSES = 4
_RANDOM_ORDERS = 160
_RUNS_OF_RANDOM, _RUNS_OF_A_PICK = 4, 8
_NULL_SWEEPS = 100
_NULL_RUNS = 200


class _Gains(NamedTuple):
    """True gains over a random order, in standard deviations of random orders."""

    ours: float
    best_of_40: float
    released: float  # NaN where it cannot search
    percentile: float


def measure() -> Iterator[Measurement]:
    logging.disable(logging.WARNING)
    gains = {}
    with redirect_stderr(io.StringIO()), _released_code() as released:
        for case in CASES:
            gains[case] = own = _gains(case, released)
            peers = f"Best of 40: {own.best_of_40:.2f}. Released: {own.released:.2f}. Percentile: {own.percentile:.1f}"
            yield Measurement(f"{case.name}: gain from 20 runs", own.ours, " deviations", peers)
        yield from _means("The held-out cases", [own for case, own in gains.items() if case.is_held_out])
        yield from _means("All cases", list(gains.values()))
        for case in CASES[1:4]:
            yield _false_claims(case)
        yield from _on_classes(released)


def _means(name: str, gains: Sequence[_Gains]) -> Iterator[Measurement]:
    mean = _Gains(*np.mean(gains, axis=0))
    method = f"{_SWEEPS} sweeps of each; a gain of {mean.ours:.2f} deviations"
    yield Measurement(f"{name}: against the best of 40 random orders", mean.ours / mean.best_of_40, "×", method, 1)
    both = _Gains(*np.mean([own for own in gains if not np.isnan(own.released)], axis=0))
    work = f"{name}: against the released search with 29 runs"
    yield Measurement(work, both.ours / both.released, "×", "In the cases that it can search", at_least=1.3)
    yield Measurement(f"{name}: percentile among random orders", mean.percentile, "", method, at_least=99)


def _gains(case: Case, released: Path) -> _Gains:
    random = np.random.default_rng(0)

    def merits(order: Sequence[int], n_runs: int) -> list[float]:
        return [case.merit(order, int(seed)) for seed in random.integers(2**31, size=n_runs)]

    orders = [random.permutation(len(case.names)).tolist() for _ in range(_RANDOM_ORDERS)]
    runs = np.array([merits(order, _RUNS_OF_RANDOM) for order in orders])
    truth = runs.mean(axis=1)
    # The peer chooses by one run of each order, and is judged by the other runs.
    luckiest = []
    for _ in range(2000):
        tried = random.permuted(runs[random.choice(len(runs), 40, replace=False)], axis=1)
        luckiest.append(tried[tried[:, 0].argmax(), 1:].mean())
    ours = [np.mean(merits(_pick(case, seed), _RUNS_OF_A_PICK)) for seed in range(_SWEEPS)]
    theirs = [np.nan]
    if not (case.gives_matrix or case.scores_at_the_end):
        picks = _as_released(released, "picks", CASES.index(case), _SWEEPS)
        theirs = [float(np.mean(merits(order, _RUNS_OF_A_PICK))) for order in picks]
    gains = [float((np.mean(each) - truth.mean()) / truth.std()) for each in (ours, luckiest, theirs)]
    return _Gains(gains[0], gains[1], gains[2], 100 * float(np.less.outer(truth, ours).mean()))


@contextmanager
def _twenty_runs(case: Case, run: Any, seed: int) -> Iterator[sweeps.Results]:
    spec: dict[str, Any] = case.spec() | {"seed": seed, "learners": [{"name": "network", "run": run}]}
    spec["orders"]["max_runs"] = 20
    with tempfile.TemporaryDirectory() as out:
        yield sweeps.run(spec, out, executor="serial", tracking=False, report=False)


def _pick(case: Case, seed: int) -> list[int]:
    with _twenty_runs(case, partial(_train, CASES.index(case)), seed) as results:
        trial = results.trials.query("order_id == 'searched'").iloc[0]
    if case.gives_matrix:
        return [int(label) // 2 for label in trial["class_order"][::2]]
    return [case.names.index(name) for name in trial["domain_order"]]


def _train(number: int, order: Sequence[Any], seed: int) -> list[Any]:
    return loaded_case(number)(order, seed)


@contextmanager
def _released_code() -> Iterator[Path]:
    command = ["git", "archive", _RELEASE, "sweeps", "learners", "bounds"]
    archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        yield Path(folder)


def _as_released(released: Path, function: str, *arguments: int) -> Any:
    """What that function of `released_search` returns under the release's code."""
    command = [sys.executable, "-P", "-m", "benchmarks.released_search", function, *map(str, arguments)]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(released), str(_ROOT)])}
    return json.loads(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)


def _on_classes(released: Path) -> Iterator[Measurement]:
    """The cases of `bench_search`. Both searches are confirmed beside the same random orders."""
    both = gains_of_classes(_SWEEPS_OF_CLASSES), _as_released(released, "gains_of_classes", _SWEEPS_OF_CLASSES)
    ours, theirs = (100 * np.array(list(each.values())) for each in both)
    for title, weights in (("average accuracy", [1, 0]), ("final accuracy", [0, 1]), ("their mean", [0.5, 0.5])):
        leads = (ours - theirs) @ weights
        method = (
            f"{(ours @ weights).mean():.2f} against {(theirs @ weights).mean():.2f} points, in {leads.size} sweeps. "
            f"Standard error {leads.std(ddof=1) / leads.size**0.5:.2f}; ahead in {(leads.mean(axis=1) > 0).sum()} cases"
        )
        work = f"Classes with a budget of 20: more gain than the release in {title}"
        yield Measurement(work, float(leads.mean()), " points", method, at_least=0)


def _false_claims(case: Case) -> Measurement:
    """Real runs of one order, whose tasks then take the names of the order that is asked for."""
    given = case.spec()["orders"].get("tasks", case.names)
    runs = [case(given, seed) for seed in range(_NULL_RUNS)]

    def renamed(order: Sequence[Any], seed: int) -> list[Any]:
        steps = runs[np.random.default_rng([seed, *map(given.index, order)]).integers(len(runs))]
        if case.gives_matrix:
            return steps
        return [step and dict(zip(order, step.values(), strict=True)) for step in steps]

    claims = []
    for seed in range(_NULL_SWEEPS):
        with _twenty_runs(case, renamed, seed) as results:
            claims.append([results.verdicts["recommended"].notna().any(), not results.effects.empty])
    recommended, named = 100 * np.mean(claims, axis=0)
    work = f"{case.name}, where order has no effect: one is recommended, or an effect is named"
    method = f"{_NULL_SWEEPS} sweeps. Recommended: {recommended:g} %. Named: {named:g} %"
    return Measurement(work, 100 * float(np.any(claims, axis=1).mean()), " %", method, at_most=5)
