"""Learner files as people write them work, or the cause is named."""

import sys

import pytest

import sweeps
from tests.sweeps.running import command, store
from tests.sweeps.training.test_learners import write_spec

LEARNER = "\nclass Mine:\n    def partial_fit(self, X, y): pass\n    def predict(self, X):\n        {}\n"


def project(folder, top="", body="return [0] * len(X)", more="", **files):
    for name, text in {"mine": top + LEARNER.format(body), **files}.items():
        (folder / f"{name}.py").write_text(text)
    return write_spec(folder, "mine.Mine", more=f'batch_size = "step"\n{more}')


def run(spec, *options):
    return command("run", spec, "--out", spec.with_name("out"), "--executor=serial", "--no-tracking", *options)


@pytest.mark.parametrize(
    "parts",
    [
        {"top": "import argparse\nargs = argparse.ArgumentParser().parse_args()"},
        {"body": "from helper import A; return [A] * len(X)", "helper": "A = 1"},
        {"top": "import functools\n@functools.lru_cache\ndef f(): return 1", "body": "return [f()] * len(X)"},
        {"top": "import numba\n@numba.njit\ndef f(): return 1", "body": "return [f()] * len(X)"},
        {"top": "import threading\nUNUSED = threading.Lock()"},
    ],
    ids=["argparse", "late import", "cached", "compiled", "a lock that it does not use"],
)
def test_it_works_and_resumes(tmp_path, parts):
    first = store(spec := project(tmp_path, **parts), tmp_path / "out").trials
    assert set(first["status"]) == {"ok"}
    assert store(spec, tmp_path / "out").trials.equals(first)
    assert "helper" not in sys.modules


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"top": "import argparse\np = argparse.ArgumentParser()\np.add_argument('x')\np.parse_args()"}, "__main__"),
        ({"top": "import threading\nLOCK = threading.Lock()", "body": "LOCK"}, "cannot pickle '_thread.lock'"),
        ({"more": "depends_on = ['weights.pt']"}, "weights.pt does not exist"),
    ],
)
def test_it_is_refused_with_the_cause(tmp_path, parts, cause):
    result = run(project(tmp_path, **parts))
    assert result.exit_code == 2
    assert cause in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_pools_of_processes_work(tmp_path):
    top = "import multiprocessing, joblib\ndef first(row): return 0"
    spec = project(tmp_path, top, "with multiprocessing.Pool(1) as pool: return pool.map(first, X)")
    assert set(store(spec, tmp_path / "out").trials["status"]) == {"ok"}
    spec = project(tmp_path, top, "return joblib.Parallel(2)(joblib.delayed(first)(row) for row in X)")
    assert set(store(spec, tmp_path / "out").trials["status"]) == {"ok"}


def test_a_package_that_pip_put_in_a_folder_of_its_own_counts_as_installed(tmp_path, monkeypatch):
    for name, text in {
        "boosted/__init__.py": "import threading\nLOCK = threading.Lock()"
        + LEARNER.format("LOCK; return [0] * len(X)"),
        "boosted-1.0.dist-info/RECORD": "boosted/__init__.py,,\n",
        "boosted-1.0.dist-info/METADATA": "Name: boosted\nVersion: 1.0\n",
    }.items():
        (file := tmp_path / "target" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "target")
    assert set(store(write_spec(tmp_path, "boosted.Mine"), tmp_path / "out").trials["status"]) == {"ok"}
    assert '"boosted": "1.0"' in (tmp_path / "out" / "sweep.json").read_text()


def test_a_learner_that_always_fails_is_stopped_and_shows_its_own_frames(tmp_path):
    spec = project(tmp_path, "def look_up(): return {}[99]", "look_up()", '[[learners]]\ntype = "nearest-mean"')
    result = run(spec, "--set=orders.count=40")
    trials = sweeps.load(tmp_path / "out").trials
    assert trials.groupby(["config", "status"]).size().to_dict() == {
        ("mine.Mine", "failed"): 5,
        ("nearest-mean", "ok"): 40,
    }
    assert result.exit_code == 1
    assert "mine.Mine was stopped: its first 5 trials all failed, so the other 35 were not run" in result.stderr
    for shown in (trials["traceback"][0], result.stderr, (tmp_path / "out" / "report.html").read_text("utf-8")):
        assert "line 1, in look_up\n    def look_up(): return {}[99]" in shown
        assert "streams.py" not in shown


def test_failures_stop_nothing_once_a_trial_has_succeeded(tmp_path):
    spec = project(tmp_path, body="return [0] * len(X)")
    (tmp_path / "mine.py").write_text(
        "class Mine:\n    def partial_fit(self, X, y): assert 0 in y or 1 in y or hasattr(self, 'on'); self.on = 1\n"
        "    def predict(self, X): return [0] * len(X)"
    )
    spec.write_text(spec.read_text().replace("count = 2", "count = 40"))
    for _ in range(2):  # the second run has only the failed ones left
        statuses = store(spec, tmp_path / "out").trials["status"]
        assert (len(statuses), (statuses == "failed").sum() > 5) == (40, True)


def test_negative_features_get_a_cure_that_works(tmp_path):
    spec = write_spec(tmp_path, "sklearn.naive_bayes.MultinomialNB")
    assert 'Set features.scale = "minmax"' in store(spec, tmp_path / "out").trials["message"][0]
    spec.write_text('features.scale = "minmax"\n' + spec.read_text())
    assert set(store(spec, tmp_path / "out").trials["status"]) == {"ok"}
