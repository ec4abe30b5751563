"""A network, an estimator and a step function, whose workers or driver are killed within their trials."""

import importlib.util
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import sweeps
from sweeps.store.checkpoints import CHECKPOINTS
from sweeps.store.folder import Folder
from tests.cluster.nodes import kill_node
from tests.object_stores import s3_bucket
from tests.servers import wait_until
from tests.sweeps.running import assert_same_rows, store, write_blobs

pytestmark = pytest.mark.xdist_group("checkpoints")
# The command, but with a checkpoint and a line of progress after every step.
EAGER = """
from sweeps.common import progress
from sweeps.execution import checkpoints
from sweeps.cli import main

checkpoints.SECONDS_BETWEEN_CHECKPOINTS = 0
progress._SECONDS_BETWEEN_LINES = 0
main()
"""
# Each notes its steps with its process, and waits in the third for as long as a file says so.
LEARNERS = """
import os, random, time
from pathlib import Path

from sklearn.linear_model import SGDClassifier

from learners.networks import DERPlusPlus


def note(notes, name, step):
    if "RAY_JOB_ID" in os.environ:
        with Path(notes, name).open("a") as file:
            print(step, os.getpid(), file=file)
        while step == 3 and Path(notes, "hold").exists():
            time.sleep(0.05)


class Network(DERPlusPlus):
    notes: str = ""

    def rows_to_learn(self, task, state):
        note(self.notes, "network", state.task + 1)
        return task.rows


class Estimator:
    def __init__(self, notes):
        self.notes = notes
        self.model = SGDClassifier()  # it draws from the global generator
        self.n_steps = 0

    def partial_fit(self, X, y, classes):
        self.n_steps += 1
        note(self.notes, "estimator", self.n_steps)
        self.model.partial_fit(X, y, classes)

    def predict(self, X):
        return self.model.predict(X)


def step(state, task, seed, notes):
    scores = [*(score * random.random() for score in state or []), 1.0]
    note(notes, "function", len(scores))
    return scores, scores
"""


class Project:
    def __init__(self, folder):
        self.notes = folder / "notes"
        self.spec = folder / "spec.toml"
        self.notes.mkdir()
        (self.notes / "hold").touch()
        write_blobs(folder / "animals.csv")
        (folder / "mine.py").write_text(LEARNERS)
        self.learners = {"estimator": 'type = "mine.Estimator"\nbatch_size = "step"', "function": 'step = "mine.step"'}
        if importlib.util.find_spec("torch"):
            self.learners["network"] = 'type = "mine.Network"\nparams.hidden = 8\nparams.epochs = 3'
        lines = ['kind = "class-order"', 'data.source = "animals.csv"', "orders.count = 1"]
        lines += [f'[[learners]]\n{entry}\nparams.notes = "{self.notes}"' for entry in self.learners.values()]
        self.spec.write_text("\n".join(lines))

    def noted(self, column):
        files = {name: self.notes / name for name in self.learners if (self.notes / name).exists()}
        return {name: list(map(int, file.read_text().split()[column::2])) for name, file in files.items()}

    def await_the_third_step(self, driver):
        """By then, the driver has stored every learner's second."""
        assert any(line.count("2/4 steps") == len(self.learners) for line in driver.stderr)
        wait_until(lambda: list(self.noted(0).values()) == [[1, 2, 3]] * len(self.learners))

    @contextmanager
    def driving(self, out, cluster):
        options = ["--out", out, "--address", cluster.address, "--no-tracking", "--no-report"]
        token = os.environ.get("RAY_AUTH_TOKEN_PATH", str(Path.home() / ".ray" / "auth_token"))
        environment = os.environ | {"HOME": str(self.notes), "RAY_AUTH_TOKEN_PATH": token}  # the key goes there
        command = [sys.executable, "-c", EAGER, "run", self.spec, *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as driver:
            try:
                yield driver
            finally:
                driver.kill()

    def finish(self, driver):
        (self.notes / "hold").unlink()
        log = driver.stderr.read()
        assert driver.wait() == 0, log

    def assert_only_the_third_step_ran_again(self, out):
        assert self.noted(0) == {name: [1, 2, 3, 3, 4] for name in self.learners}
        assert (Folder.at(out) / CHECKPOINTS).names() == set()
        assert_same_rows(sweeps.load(out), store(self.spec, self.spec.with_name("undisturbed")))


@pytest.fixture
def cluster(empty_cluster):
    if not empty_cluster.worker_nodes:
        empty_cluster.add_node(num_cpus=3)
    return empty_cluster


def test_trials_outlast_their_workers(cluster, tmp_path):
    project, out = Project(tmp_path), tmp_path / "out"
    with project.driving(out, cluster) as driver:
        project.await_the_third_step(driver)
        for pids in project.noted(1).values():
            os.kill(pids[-1], signal.SIGKILL)
        project.finish(driver)
    project.assert_only_the_third_step_ran_again(out)


@pytest.mark.slow
def test_trials_outlast_their_node(empty_cluster, tmp_path):
    project, out, cluster = Project(tmp_path), tmp_path / "out", empty_cluster
    for node in list(cluster.worker_nodes):  # or an older Ray may attach the driver to the node that is killed
        cluster.remove_node(node)
    with project.driving(out, cluster) as driver:
        assert any(line.startswith("Trials") for line in driver.stderr)
        node = cluster.add_node(num_cpus=3)
        project.await_the_third_step(driver)
        kill_node(cluster, node)
        cluster.add_node(num_cpus=3)
        project.finish(driver)
    project.assert_only_the_third_step_ran_again(out)


@contextmanager
def on_disk(folder):
    yield lambda name: folder / name


@pytest.mark.parametrize("place", [on_disk, pytest.param(s3_bucket, marks=pytest.mark.slow)])
def test_trials_outlast_their_driver(cluster, tmp_path, place):
    project = Project(tmp_path)
    with place(tmp_path) as location:
        out = location("out")
        with project.driving(out, cluster) as driver:
            project.await_the_third_step(driver)
            driver.kill()
        with project.driving(out, cluster) as driver:
            wait_until(lambda: all(len(steps) == 4 for steps in project.noted(0).values()))
            project.finish(driver)
        project.assert_only_the_third_step_ran_again(out)
