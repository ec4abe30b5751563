"""Whatever can change a trial's rows changes its id, and nothing else does."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from sweeps.spec.loading import load_spec
from sweeps.training.resolving import resolve_learners
from tests.sweeps.training.pairs import DIFFERENT, SAME, key_of

PAIRS = DIFFERENT | SAME


def lacking(name):
    package = name.partition(":")[0]
    return package in ("torch", "river") and not find_spec(package)


@pytest.mark.parametrize("name", PAIRS)
def test_a_pair(name):
    if lacking(name):
        pytest.skip(f"needs {name.partition(':')[0]}")
    first, second = PAIRS[name]
    assert (key_of(first) == key_of(second)) == (name in SAME)
    assert key_of(first) == key_of(first)  # or any two would differ


def test_another_process_gives_the_same_keys():
    names = [name for name in PAIRS if not lacking(name)]
    names.sort(key=lambda name: "drawn as a file" not in name)  # that one is then the first to import torch
    code = f"import json; from {__name__} import *; print(json.dumps([key_of(PAIRS[name][0]) for name in {names}]))"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"}, stdout=subprocess.PIPE
    )
    assert dict(zip(names, json.loads(done.stdout), strict=True)) == {name: key_of(PAIRS[name][0]) for name in names}


def test_a_new_release_runs_no_function_again(tmp_path, monkeypatch):
    spec = {"kind": "class-order", "data": {"classes": 3}, "learners": [{"run": lambda tasks, seed: None}]}
    keys = set()
    for release in ("0.1.0", "9.0"):
        monkeypatch.setattr("sweeps.__version__", release)
        keys.add(resolve_learners(load_spec(spec).spec, tmp_path, 3)[0].key)
    assert len(keys) == 1
