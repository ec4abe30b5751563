"""Users' learners on real workers: their seeds, what they print, and Ray's logical GPUs."""

import json
import re
import subprocess
from collections import Counter

import psutil
import pytest
from sklearn.linear_model import SGDClassifier

import sweeps
from tests.cluster.nodes import SWEEPS, head
from tests.servers import kill_tree, wait_until
from tests.sweeps.running import assert_same_rows, blobs, command, spec_of, store, write_blobs

pytestmark = pytest.mark.xdist_group("learners")
TWO_WORKERS = "--max-cpus=2"  # each spends seconds on imports
NET = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, learns):
        super().__init__()
        self.learns, self.layers = learns, nn.Sequential(nn.Linear(4, 30), nn.Dropout(), nn.Linear(30, 5))

    def partial_fit(self, X, y):
        from helper import descend
        if self.learns:
            descend(self.layers.train(), torch.tensor(X).float(), torch.tensor(y))

    def predict(self, X):
        return self.layers.eval()(torch.tensor(X).float()).argmax(dim=1)
"""
HELPER = """
import torch

def descend(layers, X, y):
    torch.nn.functional.cross_entropy(layers(X), y).backward()
    for weight in layers.parameters():
        weight.data -= weight.grad
"""
TALKER = """
import json, os, sys, time

class Talker:
    def __init__(self, seconds=0.0, fails=False):
        self.seconds, self.fails = seconds, fails

    def partial_fit(self, X, y):
        start = time.time()
        time.sleep(self.seconds)
        print(json.dumps([os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"), start, time.time()]))
        os.write(2, b"from compiled code\\n")
        assert not self.fails

    def predict(self, X):
        return [0] * len(X)
"""


@pytest.fixture(scope="module")
def address():
    with head(num_cpus=3, num_gpus=2) as cluster:
        yield cluster.address


def project(folder, keys, **files):
    write_blobs(folder / "animals.csv")
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    (folder / "spec.toml").write_text(f'kind = "sample-order"\ndata.source = "animals.csv"\n{keys}')
    return folder / "spec.toml"


def run(spec, address, *options):
    arguments = ["run", spec, "--out", spec.with_name("out"), "--address", address, "--no-tracking", "--no-report"]
    return subprocess.run([*SWEEPS, *arguments, *options], capture_output=True, text=True)


def printed(folder):
    return "".join(file.read_text() for file in folder.glob("out/logs/*.log"))


def test_each_method_repeats_exactly_serially_and_on_ray(address, tmp_path):
    pytest.importorskip("torch", reason="needs the extra `torch`")
    from tests.sweeps.training.test_methods import METHODS, entry

    learners = [entry(name, hidden=[9]) for name in METHODS]
    orders = {"count": 7, "reruns": 0, "increment": 2}
    spec = spec_of("class-order", learners, data={"source": blobs(list("abcdef"), [20] * 6)}, orders=orders)
    serial = store(spec, tmp_path / "serial")
    assert set(serial.trials["status"]) == {"ok"}
    assert_same_rows(store(spec, tmp_path / "again"), serial)
    assert_same_rows(store(spec, tmp_path / "ray", "ray", address, max_cpus=2), serial)


def test_tuning_and_logged_values_are_the_same_on_ray(address, tmp_path):
    class Counting(SGDClassifier):
        def partial_fit(self, X, y, classes=None):
            sweeps.log("rows", len(y))
            return super().partial_fit(X, y, classes)

    learner = {"type": Counting, "batch_size": "step", "tune": {"alpha": [0.001, 10], "replay": [5, 30]}}
    spec = spec_of("class-order", [learner], orders={"count": 3, "reruns": 0})
    serial = store(spec, tmp_path / "serial")
    on_ray = store(spec, tmp_path / "ray", "ray", address, max_cpus=2)
    assert serial.logged["trial_id"].nunique() == 3
    assert serial.tuning["chosen"].sum() == 1
    assert_same_rows(on_ray, serial)


def test_a_plain_torch_module_is_seeded_alike_everywhere(address, tmp_path):
    pytest.importorskip("torch", reason="needs the extra `torch`")
    learners = (
        '[{ type = "net.Net", grid.learns = [false, true], batch_size = "step" }, { type = "network", replay = 9 }]'
    )
    spec = project(tmp_path, f"orders = {{ count = 2, repeats = 3 }}\nlearners = {learners}", net=NET, helper=HELPER)
    assert (done := run(spec, address, TWO_WORKERS)).returncode == 0, done.stderr
    on_ray = sweeps.load(tmp_path / "out")
    errors = on_ray.trials.query("config == 'net.Net learns=False'").pivot(index="order_id", columns="repeat")
    assert (errors["balanced_accuracy"].nunique().tolist(), errors["balanced_accuracy"].iloc[0].nunique()) == (
        [1] * 3,
        3,
    )
    assert_same_rows(on_ray, store(spec, tmp_path / "serial"))
    assert store(spec, tmp_path / "out").trials.equals(on_ray.trials)


def test_prints_and_tracebacks_come_home_and_a_failing_learner_stops(address, tmp_path):
    learners = '[{ type = "talker.Talker", grid.fails = [false, true], batch_size = "step" }]'
    spec = project(tmp_path, f"orders = {{ count = 100, reruns = 0 }}\nlearners = {learners}", talker=TALKER)
    done = run(spec, address, TWO_WORKERS)
    counts = Counter(sweeps.load(tmp_path / "out").trials["status"])
    assert (counts["ok"], 5 <= counts["failed"] <= 12) == (100, True)
    assert "in partial_fit\n    assert not self.fails" in done.stderr
    assert f"What the learners printed is in {tmp_path}/out/logs" in done.stderr
    assert len(re.findall(r"== talker.*\n\[.*\]\nfrom compiled code\n", printed(tmp_path))) == counts.total()
    assert "\0" not in printed(tmp_path)


@pytest.mark.parametrize(
    ("gpus", "at_once"), [(0.5, 2), *(pytest.param(gpus, 1, marks=pytest.mark.slow) for gpus in (1, 2))]
)
def test_trials_share_gpus_as_asked_and_reuse_their_workers(address, tmp_path, gpus, at_once):
    learners = '[{ type = "talker.Talker", params.seconds = 0.3, batch_size = "step" }]'
    spec = project(
        tmp_path,
        f"orders = {{ count = 16, reruns = 0 }}\nresources.gpus = {gpus}\nlearners = {learners}",
        talker=TALKER,
    )
    assert (done := run(spec, address)).returncode == 0, done.stderr
    notes = [json.loads(line) for line in printed(tmp_path).splitlines() if line.startswith("[")]
    assert {len(devices.split(",")) for _, devices, *_ in notes} == {max(1, gpus)}
    for _, devices, start, _ in notes:
        assert sum(other == devices and begun <= start < ended for _, other, begun, ended in notes) <= at_once
    workers = {pid for pid, *_ in notes}
    assert len(notes) == 16 >= 2 * len(workers)
    assert len({(pid, devices) for pid, devices, *_ in notes}) == len(workers)  # none moved to another GPU


@pytest.mark.parametrize("executor", ["ray", "serial"])
def test_a_local_run_without_the_gpu_is_refused_at_once(tmp_path, monkeypatch, executor):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    arguments = ["run", "quickstart", "--set=resources.gpus=0.5", "--out", tmp_path / "out", "--executor", executor]
    done = subprocess.run([*SWEEPS, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert done.stderr.startswith("Error: resources.gpus is 0.5, and this machine has 0 GPUs.")
    assert command(*arguments, "--dry-run").exit_code == 0


COUNTED = """
import hashlib, os, time
from pathlib import Path

from learners import OnlineLogisticRegression

class Counted(OnlineLogisticRegression):
    def partial_fit(self, X, y, classes=None):
        if not hasattr(self, "classes_") and "RAY_JOB_ID" in os.environ:
            print("a run begins")
            with open(NOTES, "a") as notes:
                notes.write(f"{os.getpid()}\\n")
            while len(Path(NOTES).read_text().split()) > 25 and Path(NOTES).with_name("hold").exists():
                time.sleep(0.1)
        return super().partial_fit(X, y, classes)
"""


@pytest.mark.slow
def test_a_killed_search_repeats_no_stored_run_and_ends_as_a_serial_one(address, tmp_path):
    keys = 'orders = { count = 0, curricula = ["searched"] }\nsearch.budget = 50\n'
    keys += 'learners = [{ type = "counted.Counted", batch_size = "step" }]'
    notes, out = tmp_path / "notes", tmp_path / "out"
    spec = project(tmp_path, keys, counted=f"NOTES = {str(notes)!r}\n{COUNTED}")
    spec.write_text(spec.read_text().replace("sample-order", "class-order"))
    for name in ("notes", "hold"):
        (tmp_path / name).touch()
    driver = psutil.Popen([*SWEEPS, "run", spec, "--out", out, "--address", address, "--no-tracking"])
    try:
        wait_until(lambda: len(notes.read_text().split()) > 25, 120)
    finally:
        kill_tree(driver)
    held = {int(pid) for pid in notes.read_text().split()}
    wait_until(lambda: not any(map(psutil.pid_exists, held)), 60)
    (tmp_path / "hold").unlink()
    notes.write_text("")
    n_stored = len(list(out.glob(".ordersweep-cache/*.npz")))

    assert run(spec, address).returncode == 0
    results = sweeps.load(out)
    assert 12 <= n_stored <= 25
    assert len(notes.read_text().split()) == len(results.search) - n_stored + len(results.trials)
    assert len(held) > 1
    assert any("== searched, " in log.read_text() for log in out.glob("logs/*"))
    assert_same_rows(results, store(spec, tmp_path / "serial"))


ENDS = """
import os, sys

def run(tasks, seed, how):
    print("process", os.getpid(), repr(os.environ.get("CUDA_VISIBLE_DEVICES")))
    if how == "exit":
        sys.exit("no config")
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
"""


def test_an_exit_is_one_failure_and_a_dead_gpu_context_ends_its_worker(address, tmp_path):
    (tmp_path / "ends.py").write_text(ENDS)
    for how, n_workers in (("exit", [1, 2]), ("cuda", [3])):
        (spec := tmp_path / f"{how}.toml").write_text(
            f"""kind = "class-order"
            data.classes = 4
            orders = {{ count = 3, reruns = 0 }}
            learners = [{{ run = "ends.run", params.how = "{how}" }}]"""
        )
        trials = store(spec, tmp_path / how / "out", "ray", address, max_cpus=1).trials
        [message] = set(trials["message"])
        assert message.startswith("SystemExit: no config" if how == "exit" else "RuntimeError: CUDA error")
        workers = re.findall(r"process (\d+) ''", printed(tmp_path / how))
        assert (len(workers), len(set(workers)) in n_workers) == (3, True)


def test_a_trial_that_cannot_use_its_gpu_fails(address, tmp_path):
    torch = pytest.importorskip("torch", reason="needs the extra `torch`")
    if torch.cuda.is_available():
        pytest.skip("needs a torch that sees no GPU")
    spec = project(tmp_path, 'orders.count = 1\nresources.gpus = 1\nlearners = ["network"]')
    [trial] = store(spec, tmp_path / "out", "ray", address).trials.itertuples()
    assert (trial.status, "sees no CUDA device" in trial.message) == ("failed", True)
