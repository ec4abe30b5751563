"""The two ways to a user's `partial_fit` are as docs/methods/architecture.md shows them."""

import itertools
import json
import traceback
from pathlib import Path

import pytest
from sklearn.naive_bayes import GaussianNB

import sweeps
from tests.sweeps.running import spec_of, store

PACKAGE = Path(sweeps.__file__).parent


class Tracing(GaussianNB):
    def __init__(self, notes="", var_smoothing=1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.notes = notes

    def partial_fit(self, X, y, classes):
        with Path(self.notes).open("a") as file:
            print(json.dumps([frame.filename for frame in traceback.extract_stack()]), file=file)
        return super().partial_fit(X, y, classes)


def without_repeats(names):
    return [name for name, _ in itertools.groupby(names)]


@pytest.mark.parametrize(
    ("kind", "tables"),
    [
        ("class-order", {"orders": {"count": 1, "increment": 3}}),
        ("stages", {"stages": {"counts": [[9] * 5], "trials": 1, "references": False}}),
    ],
)
def test_a_trial_passes_three_files_and_a_tuning_run_enters_no_folder_twice(kind, tables, tmp_path):
    learner = {"type": Tracing, "params": {"notes": str(tmp_path / "notes")}, "tune": {"var_smoothing": [0.1]}}
    store(spec_of(kind, [learner | {"batch_size": "step"}], **tables), tmp_path / "out")
    stacks = [map(Path, json.loads(line)) for line in (tmp_path / "notes").read_text().splitlines()]
    tuning, *_, trial = ([path.relative_to(PACKAGE) for path in stack if PACKAGE in path.parents] for stack in stacks)
    files = without_repeats(path.as_posix() for path in trial)
    assert files[files.index("execution/tasks.py") + 1 :] == [
        "experiment/trials.py",
        "training/loop.py",
        "training/adapters/scikit_learn.py",
    ]
    folders = without_repeats(path.parent.as_posix() for path in tuning)
    assert folders == ["driver", "experiment", "selection", "execution", "training", "training/adapters"]
