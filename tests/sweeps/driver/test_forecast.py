"""Where a sweep runs, and what it says of its cost beforehand. benchmarks/ holds the estimates to real times."""

import math
import pickle
import subprocess
import sys
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import sweeps
from sweeps.driver import forecast
from sweeps.driver.dry_run import describe
from sweeps.driver.running import launching
from sweeps.driver.sweep import Sweep
from sweeps.execution import executors
from sweeps.execution.options import Execution
from sweeps.execution.scheduler import Phase, Queue
from sweeps.execution.serial import SerialBackend
from sweeps.execution.tasks import Done
from sweeps.experiment import plan, timing
from sweeps.spec.loading import load_spec
from sweeps.spec.model import ResourceSpec
from tests.sweeps.running import assert_same_rows, blobs, serial_map, spec_of, store


@pytest.fixture(autouse=True)
def _two_cpus(monkeypatch):
    monkeypatch.setattr(executors, "usable_cpus", lambda: 2)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


def dry_run(spec, out, **options):
    with launching([load_spec(spec)], out, Execution(**options), None, tracking=False, dry_run=True) as [launch]:
        lines = describe(launch.sweep, launch.folder, launch.backends, rerun=False)
    return {line.partition(":")[0]: line for line in lines}


@pytest.mark.parametrize(
    ("options", "resources", "seconds", "on_ray"),
    [
        ({}, {}, 2, False),
        ({}, {}, 60, True),
        ({}, {}, math.inf, True),
        ({"max_cpus": 1}, {}, 60, False),
        ({}, {"cpus": 2}, 60, False),
        ({"address": "127.0.0.1:1"}, {}, 2, True),
        ({}, {"time_limit": 5}, 2, True),
        ({}, {"gpus": 1}, 2, True),
        ({"executor": "ray"}, {}, 2, True),
        ({"executor": "serial"}, {}, math.inf, False),
    ],
    ids=str,
)
def test_auto_takes_ray_where_it_pays_or_is_needed(options, resources, seconds, on_ray):
    with executors.Executors(Execution(**options)) as backends:
        backends.choose(ResourceSpec(**resources), seconds, n_items=100)
        assert backends.on_ray == on_ray


def test_only_a_short_sweep_of_built_in_learners_stays_in_this_process(tmp_path):
    def place(learner, count):
        return dry_run(spec_of("sample-order", [learner], orders={"count": count}), tmp_path)["Time"]

    assert "in this process" in place("nearest-mean", 2)
    assert "on Ray, with 2 trials at a time" in place("nearest-mean", 30_000)
    assert "on Ray" in place({"type": GaussianNB, "batch_size": 50}, 2)


def test_a_dry_run_names_the_key_that_costs_most(tmp_path):
    rows = blobs(sizes=[40_000] * 5, n_features=16)
    said = dry_run(spec_of("sample-order", ["online-logistic"], {"source": rows}, orders={"count": 999}), tmp_path)
    assert said["Time"].endswith('raise scoring.every, or set it to "step"')
    assert "GB at most" in said["Memory"]
    assert "To shorten" not in dry_run(spec_of("bounds"), tmp_path)["Time"]


def test_a_run_warns_once_if_it_is_long_or_large_and_else_not(tmp_path, monkeypatch, caplog):
    spec = spec_of("sample-order", ["nearest-mean"], orders={"count": 2})
    with caplog.at_level("INFO", "sweeps"):
        store(spec, tmp_path / "short")
        assert "This sweep" not in caplog.text
        monkeypatch.setattr(forecast, "_LONG_SECONDS", 0)
        monkeypatch.setattr(forecast, "usable_memory", lambda: 10**8)
        store(spec, tmp_path / "long")
    assert (caplog.text.count("This sweep will take about"), caplog.text.count("and 0.1 are available")) == (1, 1)


def test_limits_count_the_whole_sweep():
    def exhaustive(n_settings):
        rows, grid = blobs(range(19), [20] * 19, n_features=600), {"ridge": np.linspace(0.1, 0.9, n_settings).tolist()}
        learners = [{"type": "streaming-lda", "grid": grid}]
        return spec_of("class-order", learners, {"source": rows}, orders={"count": 1, "exhaustive": True})

    assert Sweep(load_spec(exhaustive(1))).trials
    with pytest.raises(sweeps.InputError, match="processor hours in all"):
        Sweep(load_spec(exhaustive(100)))
    with_variants = spec_of("class-order", ["nearest-mean"], orders={"count": 1_000_000, "repeats": 2, "control": True})
    with pytest.raises(sweeps.InputError, match="the limit is 2,000,000"):
        Sweep(load_spec(with_variants))


def test_the_time_left_counts_feature_settings_that_have_not_begun():
    phase, narrow = (
        Phase("Trials", 20, weight=10 * 1 + 10 * 50),
        Queue(SimpleNamespace(width=lambda _: 1), range(10), weight=1),
    )
    phase.weight_ahead -= 10
    for counter in (narrow.count, lambda done: phase.count(narrow, done)):
        counter(Done(4, seconds=8.0, gathered=None))
    assert phase.seconds_left([narrow], slots=2) == pytest.approx((6 * 2 + 10 * 100) / 2)


@pytest.mark.parametrize("kind", ["sample-order", "class-order", "bounds", "stages"])
def test_feature_settings_are_let_go_in_turn(kind, tmp_path, monkeypatch):
    keys = {"stages": {"counts": [[9] * 5], "trials": 1}} if kind == "stages" else {"orders": {"count": 2}}
    keys |= {"learners": ["nearest-mean"]}
    spec = spec_of(kind, features={"grid": {"pca": [1, 2, 3, 4]}}, **({} if kind == "bounds" else keys))
    at_once, submit, alive, counts = store(spec, tmp_path / "at once"), SerialBackend.submit, weakref.WeakSet(), []

    def count_and_submit(backend, task, *arguments):
        alive.add(task)
        counts.append(sum(type(each) is type(task) for each in alive))
        return submit(backend, task, *arguments)

    monkeypatch.setattr(plan, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(SerialBackend, "submit", count_and_submit)
    assert_same_rows(store(spec, tmp_path / "in turn"), at_once)
    assert (len(counts) >= 4, max(counts)) == (True, 1)


WORKER = """
import pickle, sys
from sweeps.execution.tasks import run_batch
assert not run_batch(*pickle.load(sys.stdin.buffer), None, own_process=False).n_failed
print(*sorted({"matplotlib", "mlflow", "skimage", "sklearn", "torch"} & sys.modules.keys()))
"""


def test_a_worker_of_compiled_learners_imports_nothing_heavy():
    learners = ["online-logistic", "streaming-lda", "nearest-mean", "ilda-apca"]
    sweep = Sweep(load_spec(spec_of("sample-order", learners, orders={"count": 1})))
    [[group]] = sweep.plan.prepare(sweep.trials, serial_map())
    assert subprocess.check_output([sys.executable, "-c", WORKER], input=pickle.dumps(group)).split() == []


def test_the_estimate_counts_the_epochs_of_every_setting_without_running_them():
    pytest.importorskip("torch", reason="networks need the extra torch")
    learner = {"type": "er", "params": {"hidden": [4]}, "grid": {"epochs": [10**6, 10**8]}}
    tuned = {"type": "er", "name": "tuned", "params": {"hidden": [4]}, "tune": {"epochs": [10**6]}}
    sweep = Sweep(load_spec(spec_of("class-order", [learner, tuned], orders={"count": 1})))
    few, many, trial, tuning = sweep.plan.work(sweep.trials, thorough=False)
    assert 10 < many.seconds / few.seconds < 1000
    assert trial.least_seconds < 10 < tuning.seconds < trial.seconds


def test_a_dry_run_gives_up_on_a_learner_that_takes_long(tmp_path, monkeypatch):
    class Slow(GaussianNB):
        def partial_fit(self, X, y, classes=None):
            time.sleep(1000)

    monkeypatch.setattr(timing, "_MOST_SECONDS_OF_USERS_CODE", 0.1)
    assert "cannot be timed" in dry_run(spec_of("class-order", [Slow]), tmp_path)["Time"]


@pytest.mark.parametrize(("count", "share"), [(1, 1.0), (5, 0.6), (50, 0.1)])
def test_the_estimate_counts_the_fits_of_pca_that_orders_share(count, share, tmp_path, monkeypatch):
    """Five classes pass through 26 sets, in four steps."""
    shapes = []
    monkeypatch.setattr(timing.Stopwatch, "run_seconds", lambda _self, _learner, shape: shapes.append(shape) or 1.0)
    orders = {"count": count, "reruns": 0}
    dry_run(spec_of("class-order", ["online-logistic"], orders=orders, features={"pca": 2}), tmp_path)
    assert {shape.fresh_pca_share for shape in shapes} == {share}
