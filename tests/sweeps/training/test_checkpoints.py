"""Runs that lose their process go on from a checkpoint. tests/cluster/test_checkpoints.py kills real processes."""

import pickle
import random
import shutil
import threading
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier

import sweeps
from sweeps.execution import checkpoints
from sweeps.execution.checkpoints import Channel, Checkpoint
from sweeps.execution.serial import SerialBackend
from sweeps.execution.tasks import Lost
from sweeps.store import checkpoints as stored_checkpoints
from sweeps.store.checkpoints import CHECKPOINTS, CheckpointStore
from sweeps.training import loop
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.running import NO_SCALING, assert_same_rows, blobs, command, spec_of, store

LINEAR = ["online-logistic", "streaming-lda", "nearest-mean", "ilda-apca"]
SGD = {"type": SGDClassifier, "batch_size": 9}
ONE_ORDER = {"count": 1, "reruns": 0}
SMALL = {"hidden": [6], "epochs": 2, "minibatch": 8}
STAGES = {"counts": [[9, 9, 0, 0, 0], [3, 0, 9, 9, 0], [0, 3, 0, 3, 9]], "trials": 1}


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()


@pytest.fixture
def stretches(monkeypatch):
    """The number of runs in each stretch that is trained for a trial, for tuning or for a search."""
    trained, learn = [], loop._learn_and_score

    def counting(state, stretch, *others):
        if is_on_a_worker:
            trained.append(len(stretch.rows))
        return learn(state, stretch, *others)

    def submit(backend, task, items, *others):
        for item in items:
            task.warm_up(item)
        is_on_a_worker.append(True)
        try:
            return usual(backend, task, items, *others)
        finally:
            is_on_a_worker.clear()

    is_on_a_worker, usual = [], SerialBackend.submit
    monkeypatch.setattr(loop, "_learn_and_score", counting)
    monkeypatch.setattr(SerialBackend, "submit", submit)
    return trained


def lose_the_worker_after_each_checkpoint(monkeypatch):
    """Each attempt gets a new copy of its task, as a new worker would. Returns a list of the losses."""
    losses, submit = [], SerialBackend.submit

    def dying(backend, task, items, time_limit, channel):
        def send(report):
            channel.send(report)
            if report.state:
                raise Killed

        fresh = pickle.loads(cloudpickle.dumps(task))
        try:
            return submit(backend, fresh, items[: task.width(items[0])], time_limit, replace(channel, send=send))
        except Killed:
            losses.append(len(items))
            backend._ended.append((handle := object(), Lost("crashed", suspicious=True)))
            return handle

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(SerialBackend, "submit", dying)
    return losses


def kill_the_driver(spec, out, monkeypatch, after=2):
    """Start the sweep, and end it once so many checkpoints are written."""
    written, write = [], CheckpointStore.write

    def dying(kept, state):
        write(kept, state)
        written.append(state)
        if len(written) == after:
            raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(CheckpointStore, "write", dying)
        with pytest.raises(Killed):
            store(spec, out)
    [file] = saved_files(out)
    return file


def saved_files(out):
    return list(Path(out, CHECKPOINTS).glob("*"))


CALLS = []  # a global that the learner changes


class Wayward:
    """Its predictions rest on all global generators, on a global of its module, and on an attribute of its class."""

    n_batches = 0

    def partial_fit(self, X, y, classes):
        CALLS.append(len(y))
        type(self).n_batches += 1
        sweeps.log("chance", random.random())
        self.offset = random.randrange(99) + np.random.randint(99) + sum(CALLS) + self.n_batches  # noqa: NPY002
        self.seen = sorted({*getattr(self, "seen", []), *y.tolist()})

    def predict(self, X):
        return np.array(self.seen)[(np.arange(len(X)) + self.offset) % len(self.seen)]


class FlatWeights:
    """It updates one array, and predicts from views of it."""

    def __init__(self, order):
        self.flat = np.zeros((5, 5), order=order)
        self.matrix, self.bias = self.flat[:4], self.flat[4, ::-1]

    def partial_fit(self, X, y, classes):
        self.flat += np.column_stack([X, np.ones(len(X))]).T @ np.eye(5)[y]

    def predict(self, X):
        return (X @ self.matrix + self.bias[::-1]).argmax(axis=1)


class Accumulating:
    """Its gradients add up over its calls, and it predicts from a view of its weights."""

    def __init__(self):
        import torch

        self.layer = torch.nn.Linear(4, 5).double()
        self.optimizer = torch.optim.Adam(self.layer.parameters(), lr=0.2)
        self.matrix = self.layer.weight.detach().T

    def partial_fit(self, X, y, classes):
        import torch

        torch.nn.functional.cross_entropy(self.layer(torch.tensor(X)), torch.tensor(y)).backward()
        self.optimizer.step()

    def predict(self, X):
        return (X @ self.matrix.numpy()).argmax(axis=1)


def stepwise(state, task, seed):
    taught = [*(state or []), task]
    sweeps.log("size", len(task))
    return taught, [random.random() for _ in taught]


def with_dropout(n_classes):
    from torch import nn

    return nn.Sequential(nn.Linear(4, 7), nn.BatchNorm1d(7), nn.Dropout(0.3), nn.Linear(7, n_classes))


def assert_losses_change_nothing(spec, tmp_path, monkeypatch, stretches):
    undisturbed = store(spec, tmp_path / "undisturbed")
    n_needed = sum(stretches)
    assert set(undisturbed.trials["status"]) == {"ok"}
    assert not (tmp_path / "undisturbed" / CHECKPOINTS).exists()
    losses = lose_the_worker_after_each_checkpoint(monkeypatch)
    assert_same_rows(store(spec, tmp_path / "disturbed"), undisturbed)
    assert len(losses) > 1
    assert sum(stretches) == 2 * n_needed
    assert saved_files(tmp_path / "disturbed") == []
    return losses


def rows_with_gaps():
    X, y = blobs()
    X[::7, 1] = np.nan
    return {"source": (X, y)}


SPECS = {
    "streams": spec_of("sample-order", LINEAR, rows_with_gaps(), orders=ONE_ORDER),
    "unscaled streams": spec_of("sample-order", LINEAR, orders=ONE_ORDER, features=NO_SCALING),
    "components": spec_of("class-order", LINEAR, orders=ONE_ORDER, features={"pca": 3}, scoring={"every": 7}),
    "prequential": spec_of(
        "sample-order",
        ["online-logistic", SGD, "river.naive_bayes.GaussianNB", "sklearn.neighbors.KNeighborsClassifier"],
        orders=ONE_ORDER,
        scoring={"every": 18, "prequential": True},
    ),
    "globals and replay": spec_of(
        "class-order",
        [{"type": Wayward, "batch_size": 10}, SGD | {"replay": 6}],
        orders=ONE_ORDER | {"increment": 2},
        scoring={"every": 20, "task_aware": True},
    ),
    "views": spec_of(
        "class-order",
        [{"type": FlatWeights, "batch_size": "step", "grid": {"order": ["C", "F"]}}],
        orders=ONE_ORDER,
        scoring={"every": "step"},
    ),
    "variants": spec_of(
        "class-order",
        ["online-logistic"],
        orders=ONE_ORDER | {"control": True, "early_stop": {"patience": 5}},
        scoring={"every": "step"},
    ),
    "stages": spec_of("stages", [{"type": "learnpp-mt", "params": {"n_estimators": 2}}], stages=STAGES),
    "tuning and the search": spec_of(
        "domain-order",
        [{"type": SGDClassifier, "batch_size": "step", "tune": {"alpha": [0.1]}}],
        {"source": sites(), "domain": "site"},
        orders={"count": 0, "curricula": ["searched"]},
        search={"budget": 2},
    ),
    "a step function": {
        "kind": "class-order",
        "data": {"classes": 5},
        "orders": {"count": 2},
        "learners": [{"step": stepwise}],
    },
}


@pytest.mark.parametrize("name", SPECS)
def test_a_run_that_loses_its_worker_at_every_chance_repeats_nothing_and_gives_the_same_rows(
    name, tmp_path, monkeypatch, stretches
):
    if name == "prequential":
        pytest.importorskip("river")
    assert_losses_change_nothing(SPECS[name], tmp_path, monkeypatch, stretches)


def test_so_do_all_methods_in_lockstep_and_a_module_with_dropout(tmp_path, monkeypatch, stretches):
    pytest.importorskip("torch", reason="networks need the extra torch")
    from tests.sweeps.training.test_methods import METHODS, entry

    learners = [entry(name, **SMALL) for name in METHODS]
    learners.append({"type": "network", "name": "replayed", "replay": 5, "params": SMALL})
    learners.append({"type": "er", "name": "stream", "batch_size": 30, "params": SMALL})
    learners.append({"type": "lwf", "name": "module", "params": {"module": with_dropout, "epochs": 2}})
    orders = {"count": 2, "increment": [2, 3], "reruns": 0}
    spec = spec_of("class-order", learners, orders=orders, scoring={"every": "step", "task_aware": True})
    assert 2 in assert_losses_change_nothing(spec, tmp_path, monkeypatch, stretches)


def test_so_does_an_estimator_with_gradients_and_views_of_tensors(tmp_path, monkeypatch, stretches):
    pytest.importorskip("torch", reason="its estimator is written in torch")
    spec = spec_of("sample-order", [{"type": Accumulating, "batch_size": 10}], orders=ONE_ORDER, scoring={"every": 10})
    assert_losses_change_nothing(spec, tmp_path, monkeypatch, stretches)


def test_a_module_that_is_imported_late_keeps_its_globals(tmp_path, monkeypatch, stretches):
    (tmp_path / "tally.py").write_text("taught = []")
    (tmp_path / "late.py").write_text(
        "def step(state, task, seed):\n"
        "    import tally\n"
        "    tally.taught.append(task)\n"
        "    return None, [1 / len(tally.taught)] * len(tally.taught)\n"
    )
    (spec := tmp_path / "spec.toml").write_text(
        'kind = "class-order"\ndata.classes = 4\norders.count = 1\nlearners = [{ step = "late.step" }]'
    )
    assert_losses_change_nothing(spec, tmp_path, monkeypatch, stretches)


def test_a_cached_function_is_saved_on_a_worker_that_lacks_its_module(tmp_path, monkeypatch, stretches):
    code = """
import functools
@functools.cache
def score(task): return 1 / len(task)
def step(state, task, seed): return None, dict.fromkeys(["a", "bb", "ccc"], score(task))
"""
    exec(code, namespace := {"__name__": "not_on_the_worker"})
    spec = {"kind": "domain-order", "data": {"domains": ["a", "bb", "ccc"]}, "orders": ONE_ORDER}
    losses = lose_the_worker_after_each_checkpoint(monkeypatch)
    assert store(spec | {"learners": [{"step": namespace["step"]}]}, tmp_path / "out").trials["status"].item() == "ok"
    assert len(losses) >= 2


def test_a_group_outlasts_its_driver_and_is_formed_again(tmp_path, monkeypatch, stretches):
    pytest.importorskip("torch", reason="networks need the extra torch")
    spec = spec_of("class-order", [{"type": "er", "params": SMALL}], orders={"count": 3, "reruns": 0})
    kill_the_driver(spec, tmp_path / "out", monkeypatch)
    wider = spec | {"orders": {"count": 5, "reruns": 0}}
    resumed = store(wider, tmp_path / "out")
    assert stretches == [3] * 4 + [2] * 4
    assert_same_rows(resumed, store(wider, tmp_path / "undisturbed"))


FOUR_STEPS = spec_of("class-order", [SGD], orders=ONE_ORDER, scoring={"every": "step"})


def cut_short(file, monkeypatch):
    file.write_bytes(file.read_bytes()[:-1])


def emptied(file, monkeypatch):
    file.write_bytes(b"")


def holding_other_code(file, monkeypatch):
    class Payload:
        def __reduce__(self):
            return Path.touch, (file.parents[2] / "was loaded",)

    signature, header, _ = file.read_bytes().split(b"\n", 2)
    file.write_bytes(b"\n".join([signature, header, pickle.dumps(Payload())]))


def of_another_user(file, monkeypatch):
    shutil.rmtree(Path.home() / ".ordersweep")


def of_other_source(file, monkeypatch):
    monkeypatch.setattr(stored_checkpoints, "source_digest", lambda: "edited")


def of_other_libraries(file, monkeypatch):
    monkeypatch.setattr("sweeps.driver.describing.platform.python_version", lambda: "3.99.0")


@pytest.mark.parametrize(
    "spoil", [None, cut_short, emptied, holding_other_code, of_another_user, of_other_source, of_other_libraries]
)
def test_only_a_sound_checkpoint_of_ones_own_is_loaded(spoil, tmp_path, monkeypatch, stretches, caplog):
    file = kill_the_driver(FOUR_STEPS, tmp_path / "out", monkeypatch)
    assert (Path.home() / ".ordersweep" / "checkpoint.key").stat().st_mode & 0o077 == 0
    if spoil:
        spoil(file, monkeypatch)
    resumed = store(FOUR_STEPS, tmp_path / "out")
    assert len(stretches) == (2 + 4 if spoil else 4)
    assert ("its run starts anew" in caplog.text) == (spoil not in (None, emptied))
    assert not (tmp_path / "was loaded").exists()
    assert saved_files(tmp_path / "out") == []
    assert_same_rows(resumed, store(FOUR_STEPS, tmp_path / "undisturbed"))


def test_only_running_the_sweep_loads_a_checkpoint_and_a_rerun_does_not(tmp_path, monkeypatch, stretches):
    out = tmp_path / "out"
    kill_the_driver(FOUR_STEPS, out, monkeypatch)
    monkeypatch.setattr(CheckpointStore, "read", lambda _, ids: pytest.fail("it was read") if ids else None)
    assert sweeps.load(out).trials.empty
    command("report", out)
    sweeps.train(FOUR_STEPS, "random-0", out=out)
    assert len(saved_files(out)) == 1
    sweeps.run(FOUR_STEPS, out, executor="serial", rerun=True, tracking=False, report=False)
    assert (len(stretches), saved_files(out)) == (2 + 4, [])


def test_a_checkpoint_goes_once_its_trial_is_stored_and_no_sooner(tmp_path, monkeypatch):
    spec, out = FOUR_STEPS | {"orders": {"count": 2, "reruns": 0}}, tmp_path / "out"
    file = kill_the_driver(spec, out, monkeypatch, after=3 + 1)
    [stored] = sweeps.load(out).trials["trial_id"]
    assert stored.encode() not in file.read_bytes().split(b"\n")[1]


class Locked(SGDClassifier):
    def partial_fit(self, X, y, classes):
        self.lock_ = threading.Lock()
        return super().partial_fit(X, y, classes)


@pytest.mark.parametrize(
    ("learner", "most_bytes", "reason"),
    [(Locked, 10**9, "does not pickle (TypeError: cannot pickle"), (SGDClassifier, 1000, "larger than 1e-06 GB")],
)
def test_a_state_that_cannot_be_kept_costs_one_warning(learner, most_bytes, reason, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(checkpoints, "MOST_STATE_BYTES", most_bytes)
    losses = lose_the_worker_after_each_checkpoint(monkeypatch)
    spec = spec_of("class-order", [{"type": learner, "batch_size": "step"}], orders={"count": 3})
    assert set(store(spec, tmp_path / "out").trials["status"]) == {"ok"}
    assert (caplog.text.count("gets no checkpoints"), reason in caplog.text, losses) == (1, True, [])


def on_disk(state, task, seed, folder, overwrites):
    """Its state is a file, whose text counts the steps."""
    n_steps = int(Path(state["file"]).read_text()) + 1 if state else 1
    file = Path(folder, "model" if overwrites else f"model-{n_steps}")
    file.write_text(str(n_steps))
    return {"file": str(file)}, [1 / n_steps] * n_steps


@pytest.mark.parametrize(("fate", "n_steps"), [("kept", 4), ("overwritten", 2 + 1 + 4), ("lost", 2 + 1 + 4)])
def test_a_state_on_disk_serves_only_as_it_was_saved(fate, n_steps, tmp_path, monkeypatch, stretches, caplog):
    learner = {"step": on_disk, "params": {"folder": str(tmp_path), "overwrites": fate == "overwritten"}}
    spec = {"kind": "class-order", "data": {"classes": 5}, "orders": ONE_ORDER, "learners": [learner]}
    kill_the_driver(spec, tmp_path / "out", monkeypatch)
    if fate == "overwritten":  # by a step that ended after the checkpoint
        time.sleep(0.02)
        (tmp_path / "model").write_text("3")
    if fate == "lost":
        (tmp_path / "model-2").unlink()
    assert store(spec, tmp_path / "out").trials["final_error"].tolist() == [0.75]
    assert len(stretches) == n_steps
    assert ("has changed or is not on this node" in caplog.text) == (fate != "kept")


def slow(state, task, seed):
    time.sleep(0.2)
    return None, [0.5] * 4


@pytest.mark.parametrize(("limit", "status"), [(60, "ok"), (0.7, "failed")])
def test_the_seconds_and_the_time_limit_count_all_attempts(limit, status, tmp_path, monkeypatch):
    lose_the_worker_after_each_checkpoint(monkeypatch)
    spec = {"kind": "class-order", "data": {"classes": 5}, "orders": ONE_ORDER, "learners": [{"step": slow}]}
    [trial] = store(spec | {"resources": {"time_limit": limit}}, tmp_path / "out").trials.itertuples()
    assert (trial.status, trial.seconds >= 0.7) == (status, True)


@pytest.mark.parametrize("step_seconds", [0.5, 7, 14, 16, 29, 31, 4000])
def test_a_kill_would_lose_at_most_one_step_or_30_seconds(step_seconds, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: clock.now))
    saves = [0.0]

    def send(report):
        if report.state:
            saves.append(clock.now)

    checkpoint = Checkpoint(Channel(send, None, checkpoints.SECONDS_BETWEEN_CHECKPOINTS, 1000), ("trial",))
    for _ in range(200):
        clock.now += step_seconds
        assert clock.now - saves[-1] <= max(step_seconds, 30)
        if checkpoint.is_due():
            checkpoint.report("learner", "", lambda file: None)
    assert np.diff(saves).min() >= 15


def test_progress_shows_the_steps_of_a_long_trial(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr("sweeps.common.progress._SECONDS_BETWEEN_LINES", 0)
    store(FOUR_STEPS, tmp_path / "steps")
    store(spec_of("sample-order", [SGD], orders=ONE_ORDER, scoring={"every": 45}), tmp_path / "rows")
    shown = [line.partition("; running at ")[2] for line in capsys.readouterr().err.splitlines()]
    assert list(filter(None, shown)) == ["1/4 steps", "2/4 steps", "3/4 steps", "45/91 rows", "90/91 rows"]


def test_a_run_that_crashes_three_times_at_one_step_fails_and_leaves_no_checkpoint(tmp_path, monkeypatch):
    attempts, learn, submit = [], loop._learn_and_score, SerialBackend.submit

    def crashing(state, *others):
        if len(state.results[0].predictions) == 2:
            raise Killed
        return learn(state, *others)

    def dying(backend, task, items, time_limit, channel):
        attempts.append(channel.resumed is not None)
        with pytest.raises(Killed):
            submit(backend, task, items, time_limit, channel)
        backend._ended.append((handle := object(), Lost("crashed", suspicious=True)))
        return handle

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(loop, "_learn_and_score", crashing)
    monkeypatch.setattr(SerialBackend, "submit", dying)
    trials = store(FOUR_STEPS, tmp_path / "out").trials
    assert trials["message"].tolist() == ["Its process crashed on each of 3 attempts."]
    assert (attempts, saved_files(tmp_path / "out")) == ([False, True, True], [])
