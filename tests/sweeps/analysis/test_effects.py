"""An effect of one task on another is named where it is real, and only there."""

import numpy as np
import pytest

from tests.sweeps.experiment.test_named_domains import NAMES, fine_tune, spec_of
from tests.sweeps.running import store


def test_the_task_that_harms_most_is_named_and_put_early(tmp_path):
    results = store(spec_of(max_runs=20), tmp_path)
    assert results.effects.groupby("taught")["effect"].mean().idxmin() == "rte"
    [why] = [finding for finding in results.findings if "teaching" in finding]
    assert "teaching rte harms" in why
    assert "rte early" in why


def test_an_effect_has_its_true_size(tmp_path):
    def run(names, seed):
        scores, steps = dict.fromkeys(NAMES, 0.5), []
        for name in names:
            scores["cola"] += 0.1 * (name == "mrpc")
            steps.append(dict(scores))
        return steps

    effects = store(spec_of(run, count=60), tmp_path).effects.set_index(["taught", "affected"])["effect"]
    assert effects["mrpc", "cola"] == pytest.approx(0.1, abs=0.015)
    assert effects.drop(("mrpc", "cola")).abs().max() < 0.015


@pytest.mark.parametrize("seed", range(8))
def test_tasks_that_are_all_alike_get_no_effect_and_no_order(tmp_path, seed):
    def run(names, seed):
        random = np.random.default_rng([seed, *map(NAMES.index, names)])
        steps = fine_tune(NAMES, 0, 0)
        return [dict(zip(names, random.normal(list(step.values()), 0.01), strict=True)) for step in steps]

    results = store(spec_of(run, max_runs=20) | {"seed": seed}, tmp_path)
    assert results.effects.empty
    assert results.verdicts["recommended"].item() is None
    assert "teaching" not in " ".join(results.findings)


def test_classes_that_are_mistaken_for_each_other_harm_each_other(tmp_path):
    random = np.random.default_rng(0)
    centres = 6 * np.eye(6)
    centres[1] = centres[0] + 0.5
    y = np.repeat(np.arange(6), 200)
    data = {"source": (centres[y] + random.normal(size=(len(y), 6)), y)}
    orders = {"count": 60, "increment": [1] * 6}
    spec = {"kind": "class-order", "data": data, "orders": orders, "learners": ["nearest-mean"]}
    worst = store(spec, tmp_path).effects.nsmallest(2, "effect")
    assert set(zip(worst["taught"], worst["affected"], strict=True)) == {("0", "1"), ("1", "0")}
