"""The networks' methods in sweeps: alone and in lockstep."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sweeps
from sweeps import InputError
from sweeps.common.identity import learner_seed
from sweeps.driver.sweep import Sweep
from sweeps.orders.schedule import shuffled_rows
from sweeps.spec.loading import load_spec
from sweeps.training.adapters.network import NetworkAdapter
from sweeps.training.building.built_in import BUILT_IN
from sweeps.training.loop import train
from sweeps.training.runs import Run, TrainingSequence
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.running import assert_same_rows, blobs, serial_map, spec_of, store, write_blobs

torch = pytest.importorskip("torch", reason="needs the extra `torch`")
METHODS = ["network", "er", "er-ace", "der++", "lwf", "ewc", "icarl", "gdumb", "joint", "ranpac"]
WITH_BUFFER = ["er", "er-ace", "der++", "icarl", "gdumb"]


def entry(name, replay=20, **params):
    quick = {"n_random_features": 50} if name == "ranpac" else {"epochs": 3}
    ignored = BUILT_IN[name].type().ignored_parameters
    params = {key: value for key, value in (quick | params).items() if key not in ignored}
    return {"type": name, "params": params, "replay": replay * (name in WITH_BUFFER)}


def prepared(spec):
    sweep = Sweep(load_spec(spec))
    [[(runner, _)]] = sweep.plan.prepare(sweep.trials, serial_map())
    return runner.learners[0, 0], runner.splits.shared


SETTINGS = [
    (
        {"optimizer": "sgd", "learning_rate": 0.05, "schedule": "cosine", "weight_decay": 0.01, "outputs": "all"},
        {"scale": "none"},
    ),
    ({"learning_rate": 0.01, "schedule": "cosine"}, {}),
    (
        {
            "optimizer": "sgd",
            "momentum": 0.9,
            "learning_rate": 0.02,
            "augment": ["crop", "flip"],
            "image_shape": [4, 5],
        },
        {"pca": 20},
    ),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", [*METHODS[:-1], "network with replay"])
def test_a_run_has_the_same_bits_at_any_width(name, seed, monkeypatch):
    random, (params, features) = np.random.default_rng([seed, len(name)]), SETTINGS[seed]
    params = params | {
        "hidden": random.integers(5, 70, 2).tolist(),
        "minibatch": int(random.integers(2, 9)),
        "epochs": 2,
    }
    learner = entry("network", **params) | {"replay": 9} if " " in name else entry(name, **params)
    source = blobs(sizes=[61, 9, 40, 17, 29], n_features=23)
    orders = {"count": 1, "increment": [3, 2]}
    learner, data = prepared(spec_of("class-order", [learner], {"source": source}, orders=orders, features=features))
    runs = []
    for number in range(7):
        steps = np.split(random.permutation(5), np.sort(random.choice([1, 2, 3, 4], 2, replace=False)))
        rows = [random.permutation(np.flatnonzero(np.isin(data.y_train, step))) for step in steps]
        runs.append(Run(TrainingSequence.of_steps(rows), seed=number % 3, keeps_class_scores=True))
    assert learner.adapter.width(learner, data) >= 7
    results = []
    for width in (1, 2, 7):
        monkeypatch.setattr(NetworkAdapter, "width", lambda *_, width=width: width)
        results.append(
            [(each.class_scores.tobytes(), np.array(each.predictions).tolist()) for each in train(learner, data, runs)]
        )
    assert [one == two == seven for one, two, seven in zip(*results, strict=True)] == [True] * 7
    assert len({scores for scores, _ in results[0]}) == 7


@pytest.mark.parametrize("name", METHODS)
def test_a_trial_equals_the_estimator_taught_step_by_step(name, problem, tmp_path):
    order, learner = ["eel", "bee", "ant", "dog", "cat"], entry(name, learning_rate=0.01)
    spec = problem.spec("class-order", [learner], orders={"count": 0, "fixed": [order], "increment": [3, 2]})
    params = learner["params"] | ({"replay": 20} if learner["replay"] else {})
    method, errors = BUILT_IN[name].type(random_state=learner_seed(0, 0), device="cpu", **params), []
    shuffled = shuffled_rows(len(problem.y), 0, 0)
    for task in (order[:3], order[3:]):
        rows = shuffled[np.isin(problem.y[shuffled], task)]
        method.partial_fit(problem.X[rows], problem.y[rows], problem.classes)
        errors.append(1 - method.score(problem.X_test, problem.y_test))
    np.testing.assert_allclose(store(spec, tmp_path).curves["error_all"], errors)


def test_with_only_a_type_and_a_buffer_each_method_is_sound(tmp_path):
    learners = [{"type": name, "name": name, "replay": 200 * (name in WITH_BUFFER)} for name in METHODS]
    learners[-1]["params"] = {"n_random_features": 2000}
    spec = spec_of("class-order", learners, {"source": "digits"}, orders={"count": 2, "increment": 2, "reruns": 0})
    final = store(spec, tmp_path).summary["final_accuracy"]
    assert final[["joint", "ranpac", "gdumb"]].min() > 0.9
    assert final[WITH_BUFFER].min() > max(0.88, final[["network", "lwf", "ewc"]].max())
    assert final["joint"] > final.drop("ranpac").max() - 0.01


def test_all_work_on_domains_and_in_the_search_as_they_do_one_at_a_time(tmp_path, monkeypatch):
    orders = {"count": 3, "curricula": ["searched"], "reruns": 2}
    learners = [entry(name, hidden=[16], learning_rate=0.03, epochs=3) for name in METHODS]
    spec = spec_of("domain-order", learners, {"source": sites(), "domain": "site"}, orders=orders, search={"budget": 4})
    together = store(spec, tmp_path / "together")
    assert set(together.trials["status"]) == set(together.search["status"]) == {"ok"}
    assert together.summary["final_accuracy"].min() > 0.45
    monkeypatch.setattr("sweeps.execution.scheduler.Queue.group_size", lambda *_: 1)
    assert_same_rows(together, store(spec, tmp_path / "alone"))


@pytest.mark.parametrize("backbone", ["convnet", "resnet18"])
def test_every_method_takes_a_convolutional_backbone(backbone, tmp_path):
    params = {"backbone": backbone, "width": 2, "epochs": 1, "augment": ["crop", "flip"]}
    data = {"source": "digits", "classes": [0, 1, 2, 3], "train_per_class": 9, "test_per_class": 5}
    spec = spec_of(
        "class-order", [entry(name, **params) for name in METHODS[:-1]], data, orders={"count": 1, "increment": 2}
    )
    assert set(store(spec, tmp_path).trials["status"]) == {"ok"}


def test_ranpac_ends_the_same_in_every_order_though_its_table_is_scaled_as_it_comes(tmp_path):
    trials = store(spec_of("class-order", [entry("ranpac")], orders={"count": 6}), tmp_path).trials
    assert trials["final_error"].nunique() == 1 < trials["avg_incremental_accuracy"].nunique()


def test_a_run_that_diverges_fails_alone(tmp_path, monkeypatch):
    from learners.networks import ExperienceReplay

    spec = spec_of("class-order", [entry("er")], orders={"count": 12, "reruns": 0})
    sound = store(spec, tmp_path / "sound").trials
    loss = ExperienceReplay.loss

    def poisoned(self, network, batch, state):
        starts_with_cats = state.new[:, 2] & (state.task == 0)
        return loss(self, network, batch, state) * torch.where(starts_with_cats, torch.nan, 1.0)

    monkeypatch.setattr(ExperienceReplay, "loss", poisoned)
    trials = store(spec, tmp_path / "poisoned").trials
    is_poisoned = sound["class_order"].map(lambda order: "cat" in order[:2])
    assert 0 < is_poisoned.sum() < 12
    assert trials["message"].str.contains("lower learning rate").tolist() == is_poisoned.tolist()
    assert trials["final_error"][~is_poisoned].tolist() == sound["final_error"][~is_poisoned].tolist()


KILLED_IN_THE_THIRD_GROUP = """
import os, signal, sys, time
from sweeps.execution.serial import SerialBackend
from sweeps.store import writer
from sweeps.training.adapters import lockstep, network
from tests.sweeps.training.test_methods import spec_in_groups, store

writer._SECONDS_UNWRITTEN = 0.05
SerialBackend.batch_seconds = 0  # these groups are so short that several would share a batch
network._MOST_RUNS = 4
learn, steps = lockstep.LockstepAdapter.learn, []

def dying(group, rows):
    steps.extend(rows[:1] if len(rows) == 4 and group._runs[0].is_trial else ())
    if len(steps) == 2 * 4 + 2:
        time.sleep(2)  # real groups last long enough for the ones before them to be written
        os.kill(os.getpid(), signal.SIGKILL)
    return learn(group, rows)

lockstep.LockstepAdapter.learn = dying
store(spec_in_groups(), sys.argv[1])
"""


def spec_in_groups():
    return spec_of("class-order", [entry("der++")], orders={"count": 16, "reruns": 0})


def test_a_sweep_that_is_killed_within_a_group_resumes_to_the_same_rows(tmp_path):
    command = [sys.executable, "-c", KILLED_IN_THE_THIRD_GROUP, tmp_path / "killed"]
    assert subprocess.run(command, cwd=Path(sweeps.__file__).parents[1]).returncode == -signal.SIGKILL
    kept = sweeps.load(tmp_path / "killed").trials
    assert len(kept) == 8
    resumed = store(spec_in_groups(), tmp_path / "killed")
    assert set(kept["seconds"]) <= set(resumed.trials["seconds"])
    assert_same_rows(resumed, store(spec_in_groups(), tmp_path / "undisturbed"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("params", [{}, {"backbone": "convnet", "augment": ["crop"]}], ids=["mlp", "convnet"])
def test_on_a_gpu_each_method_is_as_accurate_as_on_the_cpu(params, tmp_path):
    learners = [entry(name, replay=200, **params) for name in METHODS]
    spec = spec_of("class-order", learners, {"source": "digits"}, orders={"count": 8, "increment": 2, "reruns": 0})
    on_gpu = store(spec | {"resources": {"gpus": 1}}, tmp_path / "gpu").summary["final_accuracy"]
    np.testing.assert_allclose(on_gpu, store(spec, tmp_path / "cpu").summary["final_accuracy"], atol=0.03)


def test_a_group_that_runs_out_of_memory_is_halved(tmp_path, monkeypatch):
    from sweeps.training.adapters.lockstep import LockstepAdapter

    spec = spec_of("class-order", [entry("er")], orders={"count": 12, "reruns": 0})
    expected, start, widths = store(spec, tmp_path / "roomy"), LockstepAdapter.__init__, []

    def cramped(adapter, learner, estimator, data, runs):
        if runs[0].is_trial:
            widths.append(len(runs))
            if len(runs) > 3:
                raise torch.OutOfMemoryError("CUDA out of memory")
        start(adapter, learner, estimator, data, runs)

    monkeypatch.setattr(LockstepAdapter, "__init__", cramped)
    assert_same_rows(store(spec, tmp_path / "cramped"), expected)
    assert widths == [12, 6, 3, 3, 6, 3, 3]


@pytest.mark.parametrize(
    ("kind", "learner", "message"),
    [
        ("sample-order", {"type": "lwf"}, "a stream has none"),
        ("class-order", {"type": "icarl", "batch_size": 10}, "a stream has none"),
        ("class-order", {"type": "ewc", "replay": 10}, "keeps no buffer"),
        ("class-order", {"type": "er", "params": {"backbone": "resnet18"}}, "needs rows that are images"),
        ("class-order", {"type": "der++", "params": {"alpha": -1}}, "alpha"),
        ("class-order", {"type": "icarl", "replay": 4}, "replay = 4 is too few for 5 classes"),
        ("class-order", {"type": "icarl", "tune": {"replay": [4, 40]}}, "replay = 4 is too few"),
        ("class-order", {"type": "icarl", "params": {"outputs": "all"}}, "'outputs' parameter has no effect"),
        ("class-order", {"type": "ranpac", "params": {"backbone": "resnet18"}}, "'backbone' parameter has no effect"),
        ("class-order", {"type": "er-ace"}, "two classes or more, as with orders.increment"),
        ("sample-order", {"type": "er-ace", "batch_size": 1}, "Raise its batch_size"),
    ],
)
def test_what_a_method_cannot_do_is_refused_before_any_work(kind, learner, message, tmp_path):
    with pytest.raises(InputError, match=message):
        store(spec_of(kind, [learner]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["network", "er", "der++", "network with replay"])
@pytest.mark.parametrize("features", [{"scale": "none"}, {}, {"pca": 3}], ids=str)
def test_streams_in_lockstep_equal_streams_through_partial_fit(name, features, tmp_path, monkeypatch):
    from sweeps.training.adapters import lockstep, network

    learner = entry("network") | {"replay": 9} if " " in name else entry(name)
    tables = {"orders": {"count": 5, "reruns": 0}, "scoring": {"every": 10, "prequential": True}, "features": features}
    spec = spec_of("sample-order", [learner | {"batch_size": 7}], **tables)
    widths, learn = set(), lockstep.LockstepAdapter.learn
    monkeypatch.setattr(lockstep.LockstepAdapter, "learn", lambda *given: (widths.add(len(given[1])), learn(*given)))
    together = store(spec, tmp_path / "together")
    assert 5 in widths
    monkeypatch.setattr("sweeps.execution.scheduler.Queue.group_size", lambda *_: 1)
    assert_same_rows(together, store(spec, tmp_path / "alone"))
    if name.startswith("network") or features == {"scale": "none"}:  # an estimator's buffer keeps its rows' old scale
        monkeypatch.setattr(network, "_uses_our_loop", lambda _: False)
        assert_same_rows(together, store(spec, tmp_path / "plain"))


def test_replay_methods_run_on_a_stream(tmp_path):
    learners = [entry(name, learning_rate=0.03) | {"batch_size": 10} for name in ("er", "er-ace", "der++")]
    results = store(spec_of("sample-order", learners, orders={"count": 1}, scoring={"every": 30}), tmp_path)
    assert results.summary["final_accuracy"].min() > 0.6


def test_er_ace_is_refused_for_a_last_step_of_one_class(tmp_path):
    with pytest.raises(InputError, match="comes alone"):
        store(spec_of("class-order", [entry("er-ace")], orders={"increment": 2}), tmp_path)


@pytest.mark.parametrize("features", [{}, {"scale": "minmax"}, {"pca": 4}], ids=str)
@pytest.mark.parametrize("params", [{}, {"module": lambda n: torch.nn.Linear(4, n)}], ids=["perceptron", "module"])
def test_a_frozen_network_answers_as_it_did_though_later_rows_change_the_scale(params, features, tmp_path):
    from learners.networks import LwF
    from learners.networks.batches import Batch

    class Watched(LwF):
        def end_task(self, network, task, state):
            x = Batch(torch.arange(20)[None], torch.ones(1, 20), task.setting).x
            if not state.task:
                state.own.first = network.frozen()
                state.own.said = network(x)
            sweeps.log("change", (state.own.first(x) - state.own.said).abs().max())
            super().end_task(network, task, state)

    X, y = blobs()
    X[y == "eel"] *= 50
    orders = {"count": 0, "fixed": [["ant", "bee", "cat", "eel", "dog"]]}
    learner = {"type": Watched, "params": params | {"epochs": 2}}
    changes = store(spec_of("class-order", [learner], {"source": (X, y)}, orders=orders, features=features), tmp_path)
    assert changes.logged["value"].tolist() == pytest.approx([0] * 4, abs=1e-4)


@pytest.mark.parametrize(
    ("every", "batch_size", "is_warned"), [(10, None, True), (10, 30, True), (10, 10, False), ("step", None, False)]
)
def test_scores_that_a_batch_puts_off_are_announced(every, batch_size, is_warned):
    spec = spec_of("sample-order", [{"type": "network", "batch_size": batch_size}], scoring={"every": every})
    warnings = Sweep(load_spec(spec)).plan.warnings
    assert any("set its batch_size to 10 or less" in each for each in warnings) == is_warned


def test_a_batch_of_a_stream_gets_no_least_number_of_updates(tmp_path):
    learners = [
        {"type": "network", "name": str(given), "batch_size": 30, "params": given} for given in ({}, {"epochs": 4})
    ]
    with pytest.raises(InputError, match="have the same settings"):
        store(spec_of("sample-order", learners), tmp_path)
    first, second = (
        store(spec_of("sample-order", [each], orders={"count": 1}), tmp_path / str(at)).curves
        for at, each in enumerate(learners)
    )
    assert first.equals(second)


@pytest.mark.parametrize("key", ['"module_params.depth"', "module_params.depth"])
def test_a_grid_and_tuning_vary_the_keywords_of_a_module(key, tmp_path):
    (tmp_path / "net.py").write_text(
        "import sweeps\nfrom torch import nn\n"
        "def make(n, depth=1, width=3, bias=True):\n"
        "    sweeps.log('size', 10 * depth + width)\n"
        "    return nn.Linear(4, n, bias)"
    )
    write_blobs(tmp_path / "rows.csv")
    (tmp_path / "spec.toml").write_text(
        'kind = "class-order"\ndata.source = "rows.csv"\norders = { count = 1, reruns = 0 }\n'
        '[[learners]]\ntype = "er"\n'
        'params = { module = "net.make", updates = 2, module_params = { width = 7 } }\n'
        f'grid = {{ {key} = [2, 4] }}\ntune = {{ "module_params.bias" = [false] }}'
    )
    results = store(tmp_path / "spec.toml", tmp_path / "out")
    sizes = results.logged.merge(results.trials[["trial_id", "config"]]).groupby("config")["value"].first()
    assert sizes.to_dict() == {"er module_params.depth=2": 27, "er module_params.depth=4": 47}
    assert len(results.tuning) == 4


def test_skipping_the_test_rows_of_untaught_classes_changes_no_row(tmp_path, monkeypatch):
    from sweeps.training.adapters.lockstep import LockstepAdapter

    def module(n_classes):
        return torch.nn.Linear(4, n_classes)

    orders = {"count": 2, "initial": [2], "curricula": ["searched"]}
    learner = {"type": "er", "params": {"module": module, "updates": 3}, "tune": {"learning_rate": [0.3]}}
    scoring = {"measure": "macro-f1", "task_aware": True}
    spec = spec_of("class-order", [learner], orders=orders, search={"budget": 6}, scoring=scoring)
    skipping = store(spec, tmp_path / "skipping")
    monkeypatch.setattr(LockstepAdapter, "_rows_to_predict", lambda adapter: np.arange(len(adapter._data.y_test)))
    assert_same_rows(skipping, store(spec, tmp_path / "all"))
