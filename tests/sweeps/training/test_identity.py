"""Whatever can change a trial's rows changes its id, and nothing else does."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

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
