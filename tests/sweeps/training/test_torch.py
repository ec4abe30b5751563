"""Networks in sweeps: the built-in one, a plain module, and the example."""

import subprocess
import sys
from pathlib import Path

import pytest

import sweeps
from sweeps.training.building.content import Content
from tests.sweeps.running import spec_of, store, write_blobs

torch = pytest.importorskip("torch", reason="needs the extra `torch`")
EXAMPLES = Path(sweeps.__file__).parents[1] / "examples"


def convolutional(n_classes):
    return torch.nn.Sequential(
        torch.nn.Conv2d(1, 8, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.LazyLinear(n_classes)
    )


@pytest.mark.parametrize("features", [{}, {"resize": [6, 10]}])
@pytest.mark.parametrize("kind", ["sample-order", "stages"])
def test_a_module_gets_images_in_every_kind(kind, features, tmp_path):
    learner = {"type": "network", "params": {"module": f"{__name__}.convolutional", "learning_rate": 0.03}}
    plan = {"stages": {"counts": [[60, 60]], "trials": 1}} if kind == "stages" else {"orders": {"count": 1}}
    spec = spec_of(kind, [learner], {"source": "digits", "classes": [0, 1]}, features=features, **plan)
    assert (store(spec, tmp_path).trials["final_error"] < 0.05).all()


def test_the_example_method_trains_in_groups_and_keeps_far_more_than_fine_tuning(tmp_path, monkeypatch):
    from learners.networks.loop import Lockstep

    widths, learn = {}, Lockstep.learn

    def noting(lockstep, source, rows):
        widths.setdefault(type(lockstep.method).__name__, set()).add(len(rows))
        return learn(lockstep, source, rows)

    monkeypatch.setattr(Lockstep, "learn", noting)
    (tmp_path / "soft_replay.py").write_text((EXAMPLES / "soft_replay.py").read_text())
    spec = tmp_path / "spec.toml"
    spec.write_text((EXAMPLES / "soft_replay.toml").read_text().replace("count = 20", "count = 4, reruns = 0"))
    state = torch.get_rng_state()
    final = store(spec, tmp_path / "out").summary["final_accuracy"]
    assert final["soft replay"] > final["network"] + 0.4
    assert max(widths["SoftReplay"]) > 1
    assert torch.equal(torch.get_rng_state(), state)


class InDoubles:
    def __init__(self):
        self.layer = torch.nn.Linear(4, 5)

    def partial_fit(self, X, y):
        pass

    def predict(self, X):
        return self.layer(torch.tensor(X)).argmax(dim=1)


@pytest.mark.parametrize(("batch_size", "is_warned"), [(None, True), (1, False), ("step", False)])
def test_single_rows_get_a_warning_and_float64_a_cure(batch_size, is_warned, tmp_path, caplog):
    spec = spec_of("class-order", [{"type": InDoubles, "batch_size": batch_size}, "network"], orders={"count": 1})
    assert "`x.float()`" in store(spec, tmp_path).trials["message"][0]
    assert caplog.text.count("about to be fed single rows") == is_warned


def test_without_torch_a_network_is_refused_and_all_else_runs(tmp_path):
    write_blobs(tmp_path / "a.csv")
    code = """
import sys
import sweeps
from learners import *
spec = {"kind": "class-order", "data": {"source": "a.csv"}, "orders": {"count": 1}, "learners": ["nearest-mean"]}
sweeps.run(spec, executor="serial", tracking=False)
assert "torch" not in sys.modules
import importlib.util
find_spec = importlib.util.find_spec
importlib.util.find_spec = lambda name, *rest: None if name == "torch" else find_spec(name, *rest)
sweeps.run(spec | {"learners": ["network"]}, executor="serial", tracking=False)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (
        'InputError: learners.0: NeuralNetwork needs torch. Install it, or in a clone run: pip install ".[torch]"'
        in done.stderr
    )


def test_lazy_layers_and_hooks_have_a_stable_hash():
    torch = pytest.importorskip("torch", reason="needs the extra `torch`")

    def hashed(hook):
        torch.manual_seed(0)
        module = torch.nn.Sequential(torch.nn.LazyLinear(3), torch.nn.Linear(3, 2))
        module.handle = module[1].register_forward_hook(hook)
        return Content(module).hash

    assert hashed(print) == hashed(print) != hashed(max)
