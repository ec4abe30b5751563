"""What the runs carry and how they follow the results, on one real SQLite store."""

import itertools
import json
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

import sweeps
from sweeps.analysis.questions import analyse
from sweeps.driver.reporting import current_summary
from sweeps.execution.serial import SerialBackend
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored
from sweeps.tracking import views
from sweeps.tracking.mirror import Mirror
from sweeps.tracking.process import Connection
from tests.sweeps.running import spec_of, store
from tests.sweeps.tracking.samples import (
    FILES,
    artifacts,
    assert_mirrored,
    client,
    history,
    live_runs,
    sample,
    sweep_run,
)


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    connection = Connection(f"sqlite:///{tmp_path_factory.mktemp('store')}/Ann's données/mlflow.db")
    connection.open()
    yield connection
    connection.close()


@pytest.fixture
def uri(connection):
    return connection.uri


class Killed(Exception):
    pass


@pytest.fixture
def log(connection):
    def log(stored, summary, killed_after=None):
        """Returns the number of new runs, and the calls that it took."""
        calls = []

        def call(method, *args):
            result = connection.call(method, *args)
            calls.append(method.__name__)
            if len([name for name in calls if name not in ("ensure_experiment", "search")]) == killed_after:
                raise Killed
            return result

        mirror = Mirror(SimpleNamespace(uri=connection.uri, call=call), stored, summary)
        mirror.update()
        return mirror.n_new_runs, calls

    return log


def test_what_the_runs_carry(log, uri, tmp_path):
    stored, summary = sample(tmp_path)
    assert log(stored, summary)[0] == 3
    assert_mirrored(uri, stored, summary)
    runs = live_runs(uri, stored)
    assert list(runs) == ["sample", "logistic", "lda"]
    assert runs["lda"].data.params == {
        "sweep": "sample",
        "kind": "class-order",
        "dataset": "digits",
        "seed": "0",
        "config": "lda",
        "learner": "lda",
        "learner_type": "online-logistic",
        "learner.l2": "0.1",
        "features.hog.cell": "[4, 4]",
        "orders.count": "2",
        "orders.increment": "1",
    }
    assert runs["lda"].data.tags["ordersweep_version"] == "1.2.3"
    assert runs["lda"].inputs.dataset_inputs[0].dataset.name == "digits"
    assert runs["sample"].data.tags["mlflow.note.content"] == "- Teach &#60;b&#62; last."
    files = Path(uri.removeprefix("sqlite:///")).parent / "mlruns" / runs["sample"].info.run_id / "artifacts"
    assert (files / "report.html").read_bytes() == FILES["report.html"]
    assert json.loads((files / "spec.json").read_text()) == stored.manifest.spec


def test_an_unchanged_sweep_costs_three_queries(log, tmp_path):
    results = sample(tmp_path, every_trial=True)
    log(*results)
    assert log(*results) == (0, ["ensure_experiment", "search", "search"])


def test_a_wider_sweep_supersedes_only_what_changed(log, uri, tmp_path):
    first, summary = sample(tmp_path, {"same": 0.1, "changed": 0.2, "dropped": 0.3})
    log(first, summary)
    before = live_runs(uri, first)
    errors, files = {"same": 0.1, "changed": 0.4, "added": 0.5}, {"figures/other.png": b"", "report.html": b""}
    wider = sample(tmp_path, errors, sweep_id=first.manifest.sweep_id, files=files)
    assert log(*wider)[0] == 2
    assert_mirrored(uri, *wider)
    after = live_runs(uri, first)
    assert next(iter(after)) == "sample"  # the table's first row
    assert {name for name in after if name in before and after[name].info.run_id == before[name].info.run_id} == {
        "sample",
        "same",
    }


@pytest.mark.parametrize("changed", [False, True], ids=["new sweep", "changed sweep"])
def test_a_kill_after_any_write_leaves_nothing_twice(log, uri, tmp_path, changed):
    stored, summary = sample(tmp_path, {"lda": 1.0}, files={})
    log(stored, summary)
    for n_writes in itertools.count(1):
        sweep_id = stored.manifest.sweep_id if changed else None
        stored, summary = sample(tmp_path, {"lda": n_writes / 64}, sweep_id=sweep_id, files={})
        try:
            log(stored, summary, killed_after=n_writes)
            break
        except Killed:
            log(stored, summary)
            assert_mirrored(uri, stored, summary)
    assert n_writes > 10


def test_runs_that_were_deleted_or_made_twice_are_put_right(log, uri, tmp_path):
    stored, summary = sample(tmp_path)
    log(stored, summary)
    runs = live_runs(uri, stored)
    client(uri).create_run(runs["lda"].info.experiment_id, tags=runs["lda"].data.tags)
    client(uri).delete_run(runs["logistic"].info.run_id)
    client(uri).delete_run(runs["sample"].info.run_id)
    assert log(stored, summary)[0] == 2
    assert_mirrored(uri, stored, summary)
    assert live_runs(uri, stored)["lda"].info.run_id == runs["lda"].info.run_id


def test_a_deleted_experiment_stays_deleted(log, uri, tmp_path):
    results = sample(tmp_path, experiment='Ann\'s "trial"')
    log(*results)
    client(uri).delete_experiment(client(uri).get_experiment_by_name('Ann\'s "trial"').experiment_id)
    assert [log(*results)[0], log(*results)[0]] == [3, 0]
    assert_mirrored(uri, *results)
    assert client(uri).get_experiment_by_name('Ann\'s "trial" (2)').lifecycle_stage == "active"


def test_users_text_survives(log, uri, tmp_path):
    name = 'it\'s "k=1" `a/b` 100% <é>'
    params = {"weights": {"a=1": 1, "a+1": 2, "../x": 3, "k" * 300: 4}, "note": "x" * 9000, "depth": None}
    stored, summary = sample(tmp_path, {name: 0.5}, params=params)
    log(stored, summary)
    assert_mirrored(uri, stored, summary)
    logged = live_runs(uri, stored)[name].data.params
    assert (logged["config"], logged["learner.depth"]) == (name, "None")
    assert sorted(value for key, value in logged.items() if key.startswith("learner.weights.")) == list("1234")


def test_a_missing_figure_is_logged_once_it_is_back(log, uri, tmp_path):
    stored, summary = sample(tmp_path)
    stored.folder.delete("figures/curves.png")
    log(stored, summary)
    assert artifacts(uri, live_runs(uri, stored)["sample"]) == {"spec.json", "report.html"}
    stored.folder.write("figures/curves.png", b"png")
    log(stored, summary)
    assert_mirrored(uri, stored, summary)


def test_every_trial_becomes_a_run_and_the_cost_is_stated(log, uri, tmp_path, caplog):
    stored, summary = sample(tmp_path, {"lda": 0.25}, n_points=500, every_trial=True)
    n_writes = len(log(*sample(tmp_path, {"lda": 0.25}, every_trial=True))[1]) - 4
    caplog.clear()
    with pytest.raises(Killed):
        log(stored, summary, killed_after=n_writes - 8)  # with the first trial's points logged, and its run still open
    assert "logging 2 trials as MLflow runs takes about 1 s" in caplog.text
    log(stored, summary)
    runs = live_runs(uri, stored)
    assert len(runs) == 4
    finished, failed = runs["lda / trial random-0"], runs["lda / trial random-1"]
    assert (finished.data.params["class_order"], finished.data.metrics["final_error"]) == ("b, a", 0.25)
    curve = history(uri, finished, "error")
    assert (90 < len(curve) <= 100, curve[0][0], curve[-1]) == (True, 1, (500, 0.25))
    assert (failed.info.status, failed.data.tags["message"], failed.data.metrics) == ("FAILED", "No.", {})


def test_a_stage_trial_overlays_on_its_configuration(log, uri, tmp_path):
    spec = {
        "name": "sample",
        "kind": "stages",
        "data": {"source": "digits", "classes": [3, 5, 8]},
        "learners": ["nearest-mean"],
        "stages": {"counts": [[5, 5, 0], [2, 2, 5]], "test_counts": [20, 20, 20], "trials": 1, "references": False},
        "tracking": {"every_trial": True},
    }
    sweeps.run(spec, out=tmp_path / "sample", executor="serial", tracking=False)
    stored = Stored(Folder.at(tmp_path / "sample"))
    log(stored, current_summary(stored))
    runs = live_runs(uri, stored)
    trial, mean = (dict(history(uri, runs[name], "error")) for name in ("nearest-mean / trial draw-0", "nearest-mean"))
    assert list(trial) == [10, 19]
    assert trial == pytest.approx(mean)


def test_runs_of_two_sweeps_differ_in_name_and_each_has_its_own_parameters(log, uri, tmp_path):
    learners = ["online-logistic", {"type": "online-logistic", "replay": 5, "grid": {"l2": [0.1, 0.2]}}]
    runs = {}
    for folder in ("one", "two"):
        store(spec_of("sample-order", learners, name="study", orders={"count": 1}), tmp_path / folder)
        stored = Stored(Folder.at(tmp_path / folder))
        log(stored, analyse(stored).summary(stored.state, []))
        runs |= {run.info.run_name: run for run in live_runs(uri, stored).values()}
    assert len(runs) == 8
    shown = {(run.data.params.get("replay"), run.data.params.get("learner.l2")) for run in runs.values()}
    assert {("5", "0.1"), ("5", "0.2")} < shown
    assert runs["online-logistic [study in two]"].data.params.get("replay", "0") == "0"


def test_a_sweep_started_afresh_supersedes_the_old_one_alone(log, uri, tmp_path):
    old, elsewhere = sample(tmp_path, folder=tmp_path / "sample", experiment="x"), sample(tmp_path, experiment="x")
    log(*old)
    log(*elsewhere)
    shutil.rmtree(tmp_path / "sample")
    new = sample(tmp_path, folder=tmp_path / "sample", experiment="x")
    log(*new)
    assert set(live_runs(uri, old[0])) == {f"(superseded) {name}" for name in ("sample", "lda", "logistic")}
    experiment = client(uri).get_experiment_by_name("x")
    where = json.loads(json.loads(experiment.tags[f"{views.TAG}all-sweeps"])["state"])["searchFilter"]
    listed = {run.data.tags["sweep_id"] for run in client(uri).search_runs([experiment.experiment_id], where)}
    assert listed == {stored.manifest.sweep_id for stored, _ in (new, elsewhere)}


def test_only_our_oldest_views_are_dropped(log, uri, tmp_path):
    experiment = client(uri).create_experiment("crowded", tmp_path.as_uri())
    client(uri).set_experiment_tag(experiment, f"{views.TAG}mine", "the user's")
    for number in range(22):
        client(uri).set_experiment_tag(experiment, f"{views.TAG}sweep-{number}", views.sweep_view("x", "x", number, []))
    log(*sample(tmp_path, experiment="crowded"))
    kept = {key.removeprefix(views.TAG) for key in client(uri).get_experiment(experiment).tags}
    assert {"mine", "sweep-2", "sweep-21"} <= kept
    assert not {"sweep-0", "sweep-1"} & kept


def test_a_copy_is_a_sweep_of_its_own_and_a_moved_folder_stays_itself(connection, uri, tmp_path):
    def mirrored(name):
        Mirror(connection, stored := Stored(Folder.at(tmp_path / name)), summary).update()
        assert_mirrored(uri, stored, summary)
        return stored.manifest.sweep_id, live_runs(uri, stored)["sample"].info.run_id

    stored, summary = sample(tmp_path, folder=tmp_path / "original")
    original = mirrored("original")
    shutil.copytree(tmp_path / "original", tmp_path / "copy")
    assert not set(copy := mirrored("copy")) & set(original)
    assert_mirrored(uri, stored, summary)
    (tmp_path / "original").rename(tmp_path / "moved")
    assert (mirrored("moved"), mirrored("copy")) == (original, copy)


def test_a_users_notes_and_tags_outlive_a_wider_sweep(log, uri, tmp_path):
    first, summary = sample(tmp_path, {"lda": 0.2})
    log(first, summary)
    runs = live_runs(uri, first)
    note = "mlflow.note.content"
    client(uri).set_tag(runs["lda"].info.run_id, note, "For table 2.")
    client(uri).set_tag(runs["lda"].info.run_id, "paper", "yes")
    client(uri).set_tag(runs["sample"].info.run_id, note, runs["sample"].data.tags[note] + "\n- Ask Ann.")
    for error, killed_after in ((0.3, 1), (0.4, None)):
        stored, summary = sample(tmp_path, {"lda": error}, sweep_id=first.manifest.sweep_id)
        with pytest.raises(Killed) if killed_after else nullcontext():
            log(stored, summary.model_copy(update={"findings": ["Teach a last."]}), killed_after)
    after = live_runs(uri, first)
    assert after["lda"].data.metrics["final_error"] == 0.4
    assert (after["lda"].data.tags[note], after["lda"].data.tags["paper"]) == ("For table 2.", "yes")
    assert after["sample"].data.tags[note] == "- Ask Ann.\n\n- Teach a last."


def flaky(tasks, seed):
    sweeps.log("train/loss", 0.5)
    if 0 in tasks[0]:
        raise ValueError("bad start")
    return [[1.0], [1.0, 1.0]]


def steady(tasks, seed):
    return [[0.9], [0.6, 0.7]]


def broken(tasks, seed):
    raise ValueError("never")


def ranked_runs(log, uri, results):
    stored = Stored(Folder.at(results.location))
    log(stored, analyse(stored).summary(stored.state, []))
    runs = [run for run in live_runs(uri, stored).values() if "rank" in run.data.tags]
    return sorted(runs, key=lambda run: run.data.tags["rank"])


def test_failed_trials_show_in_the_status_the_description_and_the_ranking(log, uri, tmp_path):
    learners = [{"run": each} for each in (broken, flaky, steady)]
    orders = {"count": 10, "increment": 2, "reruns": 0}
    results = store({"kind": "class-order", "data": {"classes": 4}, "orders": orders, "learners": learners}, tmp_path)
    n_failed = len(results.trials.query("config == 'flaky' and status == 'failed'"))
    parent, first, second, third = ranked_runs(log, uri, results)
    assert [run.data.params["config"] for run in (first, second, third)] == ["steady", "flaky", "broken"]
    assert [run.info.status for run in (parent, first, second, third)] == ["FAILED", "FINISHED", "FAILED", "FAILED"]
    assert (second.data.metrics["n_failed"], second.data.metrics["final_accuracy"]) == (n_failed, 1)
    assert f"{n_failed} of 10 trials failed. The first: ValueError: bad" in second.data.tags["mlflow.note.content"]
    assert (third.data.metrics["n_failed"], third.data.metrics["n_missing"]) == (5, 5)
    assert "logged.train/loss" in second.data.metrics
    assert "order_matters" not in first.data.metrics  # without reruns, that is not known
    tags = client(uri).get_experiment(parent.info.experiment_id).tags
    view = json.loads(json.loads(tags[views.TAG + views.view_key(parent.data.tags["sweep_id"])])["state"])
    assert {"metrics.`n_failed`", "metrics.`final_accuracy`"} < set(view["selectedColumns"])


def test_an_interrupted_sweep_is_not_shown_as_finished_until_it_is(log, uri, tmp_path, monkeypatch):
    spec = spec_of("sample-order", ["nearest-mean"], orders={"count": 4})
    submit, calls = SerialBackend.submit, itertools.count()

    def interrupted(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return submit(*arguments)

    monkeypatch.setattr(SerialBackend, "submit", interrupted)
    monkeypatch.setattr(SerialBackend, "max_batch", 1)
    with pytest.raises(KeyboardInterrupt):
        store(spec, tmp_path)
    parent, run = ranked_runs(log, uri, sweeps.load(tmp_path))
    assert (parent.info.status, run.info.status, run.data.metrics["n_missing"]) == ("KILLED", "KILLED", 2)
    assert parent.data.tags["mlflow.note.content"].startswith("- 2 of 4 trials have not run.")
    parent, run = ranked_runs(log, uri, store(spec, tmp_path))
    assert (parent.info.status, run.info.status, "order_matters" in run.data.metrics) == ("FINISHED", "FINISHED", True)
    assert "have not run" not in parent.data.tags["mlflow.note.content"]


def test_two_sweeps_of_one_name_are_told_apart(log, uri, tmp_path):
    names = []
    for place in ("ann", "bob", "ann"):
        stored, summary = sample(tmp_path, folder=tmp_path / place / "sample", sweep_id=place, experiment="namesakes")
        log(stored, summary)
        names.append(sweep_run(uri, stored).info.run_name)
    assert names == ["sample", "sample in bob/sample", "sample"]
