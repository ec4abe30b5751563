"""What a trial does to its process ends with it."""

import os
import subprocess
import sys
import time
import warnings

import numpy as np
import psutil
import pytest
import sklearn

from sweeps.errors import InputError
from sweeps.execution.output import captured_output
from sweeps.spec.loading import load_spec
from sweeps.training.building.isolation import seeded_generators
from sweeps.training.resolving import resolve_learners
from tests.sweeps.running import spec_of, store

ANSWER = [[0.9], [0.5, 0.8]]


def own_spec(*learners, **tables):
    orders = {"count": 1, "increment": 2, "reruns": 0}
    return {"kind": "class-order", "data": {"classes": 4}, "orders": orders, "learners": list(learners), **tables}


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs the extra `torch`")


@pytest.fixture
def beside(tmp_path, monkeypatch):
    """Writes a file where a spec in a dict looks for it."""
    monkeypatch.chdir(tmp_path)
    return lambda name, text: (tmp_path / f"{name}.py").write_text(text)


def meddles(tasks, seed):
    os.environ["MEDDLED"] = "yes"
    os.chdir("..")
    np.seterr(all="raise")
    sklearn.set_config(assume_finite=True)
    warnings.simplefilter("error", ResourceWarning)
    sys.argv.append("--epochs=9")
    return ANSWER


def test_the_process_is_as_it_was(tmp_path):
    def state():
        return os.environ.get("MEDDLED"), os.getcwd(), np.geterr(), sklearn.get_config(), list(sys.argv)  # noqa: PTH109

    before = state()
    assert store(own_spec({"run": meddles}), tmp_path).trials["status"].tolist() == ["ok"]
    assert state() == before
    assert ("error", None, ResourceWarning, None, 0) not in warnings.filters[:1]


STATE = """
import torch

def state():
    return [
        str(torch.get_default_dtype()), str(torch.get_default_device()), torch.is_grad_enabled(),
        torch.get_float32_matmul_precision(), torch.are_deterministic_algorithms_enabled(),
        torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32, torch.is_autocast_enabled("cpu"),
    ]

def meddle():
    torch.set_default_dtype(torch.float64)
    torch.set_default_device("meta")
    torch.set_grad_enabled(False)
    torch.set_float32_matmul_precision("medium")
    torch.use_deterministic_algorithms(True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.set_autocast_enabled("cpu", True)

def expects(tasks, seed, wanted, meddles=False):
    assert state() == wanted
    if meddles:
        meddle()
    return [[0.9], [0.5, 0.8]]
"""
USUAL = ["torch.float32", "cpu", True, "highest", False, False, True, False]
MEDDLED = ["torch.float64", "meta", False, "medium", True, True, False, True]


def test_torchs_settings_belong_to_the_learner_that_made_them(torch, beside, tmp_path):
    beside("plain", STATE)
    beside("at_import", STATE + "meddle()")
    learners = [
        {"run": "at_import.expects", "params": {"wanted": MEDDLED}},
        {"run": "plain.expects", "params": {"wanted": USUAL, "meddles": True}, "name": "meddler"},
        {"run": "plain.expects", "params": {"wanted": USUAL}},
    ]
    trials = store(own_spec(*learners) | {"orders": {"count": 2, "increment": 2}}, tmp_path / "out").trials
    assert trials["status"].tolist() == ["ok"] * 6, set(trials["traceback"])
    exec(STATE, here := {})
    assert here["state"]() == USUAL


def test_the_callers_torch_settings_count_towards_the_id(torch, beside, tmp_path):
    def key():
        return resolve_learners(load_spec(own_spec({"run": "plain.state"})).spec, tmp_path, 4)[0].key

    beside("plain", "import torch\ndef state(tasks, seed):\n    return torch.ones(2, 2)")
    usual = key()
    with torch.no_grad():
        assert key() != usual


def starts_children(tasks, seed, notes, how):
    sleep = f"{sys.executable} -c 'import time; time.sleep(60)' & echo $! > {notes}"
    if how == "leaves":
        subprocess.run(sleep, shell=True, check=True)
    else:
        os.system(f"{sleep}; wait")
    return ANSWER


@pytest.mark.skipif(sys.platform != "linux", reason="orphans are found on Linux")
@pytest.mark.parametrize(("how", "status"), [("leaves", "ok"), ("waits", "failed")])
def test_children_end_with_their_trial_and_the_callers_do_not(tmp_path, how, status):
    learner = {"run": starts_children, "params": {"notes": str(tmp_path / "pid"), "how": how}}
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as callers:
        trials = store(own_spec(learner, resources={"time_limit": 1}), tmp_path / "out").trials
        assert callers.poll() is None
        callers.communicate(b"\n")
    assert trials["status"].tolist() == [status]
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def parses(tasks, seed):
    import argparse

    argparse.ArgumentParser().parse_args()
    return ANSWER


def test_a_function_gets_none_of_our_arguments(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["sweeps", "run", "spec.toml"])
    assert store(own_spec({"run": parses}), tmp_path).trials["status"].tolist() == ["ok"]


SPAWNS = """
import multiprocessing

class Halver:
    def __call__(self, number):
        return number / 2

def run(tasks, seed):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return [pool.map(Halver(), [1.0]), pool.map(Halver(), [0.5, 1.5])]
"""


def test_a_spawned_process_gets_the_users_code(beside, tmp_path):
    beside("train", SPAWNS)
    assert store(own_spec({"run": "train.run"}), tmp_path / "out").trials["final_error"].tolist() == [0.5]


def test_a_flood_of_output_takes_little_room_and_keeps_its_end():
    largest = 0
    with captured_output() as printed:
        for number in range(100):
            os.write(1, b"x" * 2**20 + f" {number}".encode())
            largest = max(largest, os.fstat(1).st_size)
            time.sleep(0.005)
        text = printed()
        os.write(2, b"next")
        assert printed() == "next"
    assert (text, largest < 2**26) == ("x" * 99_997 + " 99", True)


CHOOSES = """
import os, torch

ON_GPU = torch.cuda.is_available()

def run(tasks, seed):
    assert not (ON_GPU or torch.cuda.is_available() or os.environ["CUDA_VISIBLE_DEVICES"])
    return [[0.9], [0.5, 0.8]]
"""


def test_a_trial_without_gpus_sees_none(torch, beside, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    beside("train", CHOOSES)
    assert store(own_spec({"run": "train.run"}), tmp_path / "out").trials["status"].tolist() == ["ok"]
    assert (torch.cuda.is_available(), os.environ["CUDA_VISIBLE_DEVICES"]) == (True, "0")


@pytest.mark.parametrize("text", [CHOOSES, "device = 'cpu'\ndef run(tasks, seed):\n    return device"])
def test_a_device_that_was_chosen_on_a_driver_without_a_gpu_is_refused(torch, beside, tmp_path, monkeypatch, text):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    beside("train", text)
    with pytest.raises(InputError, match="Choose the device in the constructor or the function"):
        resolve_learners(load_spec(own_spec({"run": "train.run"}, resources={"gpus": 1})).spec, tmp_path, 4)


def test_only_a_learner_that_may_use_a_gpu_has_it_in_its_id(torch, tmp_path):
    def keys(gpus):
        spec = spec_of("class-order", ["network", "sklearn.linear_model.SGDClassifier"], resources={"gpus": gpus})
        return np.array([learner.key for learner in resolve_learners(load_spec(spec).spec, tmp_path, 5)])

    assert (keys(0) == keys(1)).tolist() == [False, True]


@pytest.mark.parametrize("on_gpu", [False, True])
def test_torch_is_seeded_as_by_its_own_function_and_a_gpu_only_if_it_may_be_used(torch, monkeypatch, on_gpu):
    if torch.cuda.is_initialized() or torch.backends.mps.is_built() or torch.xpu.is_available():
        pytest.skip("needs a torch that has started no device")
    expected = torch.rand(3, generator=torch.Generator().manual_seed(7))
    seeds_of_gpus = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds_of_gpus.append)
    with seeded_generators(7, on_gpu=on_gpu):
        assert torch.equal(torch.rand(3), expected)
    assert seeds_of_gpus == ([7] if on_gpu else [])
