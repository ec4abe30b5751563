"""Workers, nodes and trials that die, on a cluster whose head runs no trials."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import sweeps
from learners import LearnPPMT
from tests.cluster.nodes import SWEEPS, Project, kill_node
from tests.servers import wait_until
from tests.sweeps.running import assert_plain_reads_are_exact, assert_same_rows, blobs, spec_of, store

pytestmark = pytest.mark.xdist_group("faults")


@pytest.fixture
def cluster(empty_cluster):
    if not empty_cluster.worker_nodes:
        empty_cluster.add_node(num_cpus=2)
    return empty_cluster


@contextmanager
def driving(project, cluster, **options):
    """The command in a process of its own, which gets SIGKILL at the end."""
    command = [*SWEEPS, "run", project.spec, "--out", project.out, "--address", cluster.address, "--no-tracking"]
    with subprocess.Popen([*command, "--no-report"], **options) as driver:
        try:
            yield driver
        finally:
            driver.kill()


def assert_undisturbed(project, results):
    assert_same_rows(results, store(project.spec, project.out.with_name("serial")))
    assert_plain_reads_are_exact(results)


def test_nodes_come_and_go_and_a_worker_is_killed(empty_cluster, tmp_path):
    project, cluster = Project(tmp_path, count=40, seconds=0.1), empty_cluster
    for node in list(cluster.worker_nodes):
        cluster.remove_node(node)

    with driving(project, cluster, stderr=subprocess.PIPE, text=True) as driver:
        assert any("40 to run" in line for line in driver.stderr)
        with project.held():
            first = cluster.add_node(num_cpus=1)
            project.await_trials(3)
            os.kill(project.notes()[0]["pid"], signal.SIGKILL)
            wait_until(lambda: len({note["pid"] for note in project.notes()}) > 1)
            cluster.add_node(num_cpus=2)
            wait_until(lambda: len({note["node"] for note in project.notes()}) > 1)
            kill_node(cluster, first)
        assert driver.wait(timeout=200) == 0, driver.stderr.read()
    assert_undisturbed(project, sweeps.load(project.out))


@pytest.mark.parametrize(
    ("fate", "cause"),
    [
        ("crash", "crashed"),
        ("sleep", "passed the time limit of 1 s"),
        pytest.param("deaf", "was ended at the time limit of 1 s", marks=pytest.mark.slow),
    ],
)
def test_a_deadly_trial_fails_alone(cluster, tmp_path, fate, cause):
    more = """
        resources.time_limit = 1
        orders.initial = [["ant", "bee"]]
        orders.fixed = [["dog", "eel", "ant", "bee", "cat"]]
    """
    project = Project(tmp_path, count=60, more=more, fate=fate, cursed=[3, 4])
    trials = store(project.spec, project.out, "ray", cluster.address).trials
    failed = trials[trials["status"] == "failed"]
    assert (len(trials), failed["order_id"].tolist()) == (61, ["fixed-0"])
    assert cause in failed["message"].item()


def test_a_killed_driver_blocks_no_resume_and_a_live_one_does(cluster, tmp_path):
    project = Project(tmp_path, count=30, seconds=0.1)
    with project.held(), driving(project, cluster):
        project.await_trials(1)
        with pytest.raises(sweeps.InputError, match="Another sweep is running"):
            store(project.spec, project.out)
        wait_until(lambda: any(project.out.glob("trials/part-*")))
    kept = sweeps.load(project.out).trials
    assert 0 < len(kept) < 30
    results = store(project.spec, project.out)
    assert set(kept["seconds"]) <= set(results.trials["seconds"])
    assert_undisturbed(project, results)


def test_an_open_connection_serves_python_objects_and_stays_open(cluster, tmp_path):
    import ray

    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(animal=y)
    learners = ["online-logistic", "streaming-lda", "ilda-apca", "nearest-mean", LearnPPMT()]
    learners.append({"type": GaussianNB(), "batch_size": "step"})
    orders = {"count": 3, "curricula": ["optimal", "optimal-cv"], "exhaustive": True}
    spec = spec_of("class-order", learners, {"source": frame}, orders=orders, scoring={"every": 3})
    with ray.init(cluster.address):
        results = store(spec, tmp_path / "ray", "ray")
        assert ray.get(ray.put("still open")) == "still open"
    assert set(results.trials["status"]) == {"ok"}
    assert_same_rows(results, store(spec, tmp_path / "serial"))


@pytest.mark.parametrize("versions", [("2.0.0", "3.11.7"), (None, "3.0.0")], ids=["Ray", "Python"])
def test_a_cluster_of_another_version_is_refused_with_the_cure(cluster, tmp_path, monkeypatch, versions):
    import ray

    ours = (versions[0] or ray.__version__, versions[1])
    monkeypatch.setattr("ray._private.utils.compute_version_info", lambda: ours)
    with pytest.raises(sweeps.InputError, match=r"Version mismatch.*Install the cluster's Python and Ray") as refused:
        store(Project(tmp_path).spec, tmp_path / "out", "ray", cluster.address)
    assert ("\n" in str(refused.value), ray.is_initialized()) == (False, False)
