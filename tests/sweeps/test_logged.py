"""`sweeps.log`, from a learner's code to the table, the figure and MLflow."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDClassifier

import sweeps
from sweeps.common.logbook import MOST_NAMES, MOST_VALUES
from tests.sweeps.running import assert_same_rows, of_trial, spec_of, store

ORDERS = {"count": 3, "increment": 2, "reruns": 2}
ODD_NAME = "<b>$x_1$</b> ../a%"


class Logging(SGDClassifier):
    def partial_fit(self, X, y, classes=None):
        sweeps.log("rows", len(y))
        sweeps.log(ODD_NAME, np.float32(0.5), step=7)
        return super().partial_fit(X, y, classes)


def own_code(run, count=1):
    orders = {"count": count, "reruns": 0}
    return {"kind": "class-order", "data": {"classes": 2}, "orders": orders, "learners": [{"run": run}]}


def test_outside_a_trial_it_does_nothing():
    assert sweeps.log("anything", object(), step="now") is None


def test_values_reach_the_table_the_report_and_mlflow(tmp_path):
    from mlflow import MlflowClient

    learners = [{"type": Logging, "batch_size": "step"}, "nearest-mean"]
    spec = spec_of("class-order", learners, orders=ORDERS, tracking={"every_trial": True})
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    results = sweeps.run(spec, tmp_path / "out", executor="serial", tracking_uri=uri)
    rows = of_trial(results, "logged", config="Logging", order_id="random-1").query("name == 'rows'")
    taught = of_trial(results, "curves", config="Logging", order_id="random-1")["n_samples"]
    assert list(results.logged) == ["trial_id", "step", "name", "value"]
    assert (rows["step"].tolist(), rows["value"].cumsum().tolist()) == ([1, 2, 3], taught.tolist())
    assert len(results.logged) == 3 * 6  # and none of the reruns'

    means = results.logged.query("name == 'rows'").groupby("step")["value"].mean().tolist()
    assert results.figure("logged_2").axes[0].lines[-1].get_ydata().tolist() == pytest.approx(means)
    assert ODD_NAME not in (tmp_path / "out" / "report.html").read_text()
    client = MlflowClient(uri)
    runs = [run for run in client.search_runs(["1"]) if "logged.rows" in run.data.metrics]
    [overall] = [run for run in runs if run.data.tags["role"] == "configuration"]
    history = sorted(client.get_metric_history(overall.info.run_id, "logged.rows"), key=lambda point: point.step)
    assert [point.value for point in history] == pytest.approx(means)
    assert len(runs) == 1 + 3
    assert sum(key.startswith("logged.") for key in overall.data.metrics) == 2


def test_the_runs_of_a_search_and_of_tuning_are_not_logged(tmp_path):
    learner = {"type": Logging, "batch_size": "step", "tune": {"alpha": [0.1]}}
    spec = spec_of("class-order", [learner], orders=ORDERS | {"curricula": ["searched"]}, search={"budget": 3})
    results = store(spec, tmp_path)
    assert results.logged.groupby("trial_id").size().tolist() == [6] * len(results.trials)


def test_stages_log_too(tmp_path):
    stages = {"counts": [[5, 5, 0, 0, 0], [0, 0, 4, 4, 4]], "trials": 1}
    results = store(spec_of("stages", [{"type": Logging, "batch_size": "step"}], stages=stages), tmp_path)
    assert results.logged.query("name == 'rows'")["value"].tolist() == [10, 12]


def test_past_the_limit_values_are_thinned_evenly_and_the_last_is_kept(tmp_path):
    def chatty(tasks, seed):
        for number in range(3 * MOST_VALUES + 3):
            sweeps.log("count", number)
            if number % MOST_VALUES == 0:
                sweeps.log("rare", number)
        return [[1.0]]

    results = store(own_code(chatty), tmp_path)
    values = results.logged.groupby("name")["value"].agg(list)
    assert values["count"] == [*range(0, 3 * MOST_VALUES + 1, 4), 3 * MOST_VALUES + 2]
    assert values["rare"] == [0, MOST_VALUES, 2 * MOST_VALUES, 3 * MOST_VALUES]
    assert "thinned its values" in results.trials["message"][0]


def test_names_past_the_limit_are_left_out_and_the_trial_says_so(tmp_path):
    def chatty(tasks, seed):
        for number in range(MOST_NAMES + 5):
            sweeps.log(f"name {number}", number)
        return [[1.0]]

    results = store(own_code(chatty), tmp_path)
    assert results.logged["value"].tolist() == list(range(MOST_NAMES))
    assert results.trials["message"][0] == "sweeps.log kept its first 50 names, and no more."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("a", "high"), "needs a number"), (("a", [1, 2]), "one number"), ((3, 1), "a name"), (("a", 1, 0.5), "step")],
)
def test_a_bad_call_fails_its_trial_by_name(tmp_path, arguments, message):
    assert message in store(own_code(lambda tasks, seed: sweeps.log(*arguments)), tmp_path).trials["message"][0]


def test_values_that_are_not_finite_are_stored_and_spoil_no_report(tmp_path):
    def diverging(tasks, seed):
        for value in (1.0, np.inf, np.nan):
            sweeps.log("loss", value)
        sweeps.log("lost", np.nan)
        return [[1.0]]

    results = sweeps.run(own_code(diverging, 2), tmp_path, executor="serial", tracking=False)
    assert len(results.logged) == 8
    assert (tmp_path / "figures" / "logged_1.png").exists()


def test_a_trial_that_diverged_has_no_last_value_and_is_counted(tmp_path):
    def diverging(tasks, seed):
        for value in (0.9, 0.2, np.nan if tasks[0][0] else 0.1):
            sweeps.log("loss", value)
        return [[1.0]]

    results = sweeps.run(own_code(diverging, 8), tmp_path, executor="serial", tracking=False)
    n_diverged = sum(order[0] == "1" for order in results.trials["class_order"])
    [row] = pd.read_csv(tmp_path / "tables" / "logged.csv").to_dict("records")
    assert (0 < n_diverged < 8, row["Diverged"], row["Last value"]) == (True, n_diverged, pytest.approx(0.1))
    assert f"loss ended infinite or NaN in {n_diverged} of 8 trials of diverging." in results.findings


@pytest.mark.parametrize("reduce", [False, True])
def test_runs_in_lockstep_log_what_they_would_log_alone(tmp_path, monkeypatch, reduce):
    pytest.importorskip("torch", reason="networks need the extra torch")
    from learners.networks import ExperienceReplay

    class Watched(ExperienceReplay):
        trains_together = True

        def loss(self, network, batch, state):
            loss = super().loss(network, batch, state)
            sweeps.log("loss", loss.mean() if reduce else loss)
            return loss

    learner = {"type": Watched, "params": {"hidden": [4], "epochs": 1, "minibatch": 8}}
    spec = spec_of("class-order", [learner], orders=ORDERS | {"count": 5})
    together = store(spec, tmp_path / "together")
    monkeypatch.setattr("sweeps.training.adapters.network._MOST_RUNS", 1)
    assert_same_rows(store(spec, tmp_path / "alone"), together)
    assert together.logged.groupby("trial_id").size().nunique() > 1  # the runs have unequal numbers of updates
    assert (together.trials["seconds"].nunique() < 5) is not reduce  # a group shares its time out evenly
