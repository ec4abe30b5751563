"""A `domain-order` sweep of names alone, which the user's function trains on and scores."""

import itertools
import json

import numpy as np
import pytest

import sweeps
from sweeps import InputError
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.running import command, of_trial, store

NAMES = ["sst2", "mrpc", "rte", "qnli", "cola"]
HARM = dict(zip(NAMES, [0.0, 0.02, 0.3, 0.05, 0.1], strict=True))


def fine_tune(names, seed, noise=0.002):
    """Each task lowers the earlier ones by its own share."""
    random = np.random.default_rng([seed, *map(NAMES.index, names)])
    scores = dict.fromkeys(NAMES, 0.4)
    steps = []
    for at, name in enumerate(names):
        scores |= {earlier: scores[earlier] * (1 - HARM[name]) for earlier in names[:at]} | {name: 0.9}
        steps.append({task: score + noise * random.normal() for task, score in scores.items()})
    return steps


def spec_of(run=fine_tune, **orders):
    return {"kind": "domain-order", "data": {"domains": NAMES}, "orders": orders, "learners": [{"run": run}]}


def test_the_metrics_equal_their_formulas(tmp_path):
    order = ["rte", "cola", "sst2", "qnli", "mrpc"]
    spec = spec_of(count=0, fixed=[order, "as-given"]) | {"learners": [{"run": fine_tune, "params": {"noise": 0}}]}
    results = store(spec, tmp_path)
    trials = results.trials.set_index("order_id")
    R = np.array([[step[name] for name in order] for step in fine_tune(order, 0, 0)])
    expected = {
        "avg_accuracy_all_domains": R.mean(),
        "avg_incremental_accuracy": np.mean([R[step, : step + 1].mean() for step in range(5)]),
        "final_error": 1 - R[-1].mean(),
        "forgetting": np.mean([R[task:-1, task].max() - R[-1, task] for task in range(4)]),
        "backward_transfer": np.mean([R[-1, task] - R[task, task] for task in range(4)]),
        "forward_transfer": 0.4,
    }
    assert trials.loc["fixed-0", list(expected)].to_dict() == pytest.approx(expected)
    assert trials["domain_order"].map(list).to_dict() == {"fixed-0": order, "as-given": NAMES}
    scores = of_trial(results, "domain_scores", order_id="fixed-0").pivot(
        index="step", columns="domain", values="accuracy"
    )
    np.testing.assert_allclose(scores[order], R)


def test_the_search_finds_the_best_order_and_the_report_tells_it(tmp_path):
    spec = spec_of(count=30, curricula=["searched"])
    results = sweeps.run(spec, tmp_path, executor="serial", tracking=False)

    def merit(order):
        scores = np.array([list(step.values()) for step in fine_tune(order, 0, 0)])
        return scores.mean() + scores[-1].mean()

    found = [NAMES[index] for [index] in results.easiest_order()]
    verdict = results.verdicts.iloc[0]
    assert (verdict["order_matters"], verdict["recommended"], verdict["counts_test_rows"]) == (True, "searched", False)
    assert found == list(max(itertools.permutations(NAMES), key=merit))
    page = (tmp_path / "report.html").read_text()
    assert "5 domains" in page
    assert "0 classes" not in page
    assert {"domain_matrix", "scores"} <= {file.stem for file in (tmp_path / "figures").iterdir()}


def test_a_search_that_cannot_try_every_order_still_finds_a_gain(tmp_path):
    results = store(spec_of(count=10, curricula=["searched"]) | {"search": {"budget": 60}}, tmp_path)
    assert "proposal" in set(results.search["phase"])
    assert results.verdicts.iloc[0]["gain_low"] > 0


def test_noise_alone_is_no_effect_of_order(tmp_path):
    def noise(names, seed):
        random = np.random.default_rng([seed, *map(NAMES.index, names)])
        return [{name: random.uniform(0.4, 0.6) for name in NAMES} for _ in names]

    verdict = store(spec_of(noise, count=30), tmp_path).verdicts.iloc[0]
    assert (verdict["order_matters"], verdict["recommended"]) == (False, None)


def test_a_function_runs_beside_a_learner_on_the_domains_of_a_table(tmp_path):
    def constant(names, seed):
        return [dict.fromkeys(names, 0.5)] * len(names)

    spec = spec_of(count=3) | {"data": {"source": sites(), "domain": "site"}}
    results = store(spec | {"learners": [{"run": constant}, "nearest-mean"]}, tmp_path)
    assert results.summary.loc["constant", "avg_accuracy_all_domains"] == 0.5
    assert set(results.trials["status"]) == {"ok"}
    assert len(results.findings) > 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda steps: steps[1:], "returned 4 steps"),
        (lambda steps: list(steps[0].values()), "a list of 5 dicts"),
        (lambda steps: None, "returned None"),
        (lambda steps: [{"sst2": 0.5}] * 5, "Score every domain after every step"),
        (lambda steps: [dict.fromkeys(NAMES, 85.0)] * 5, "not percent"),
        (lambda steps: [dict.fromkeys(NAMES, float("nan"))] * 5, "scores nan"),
    ],
)
def test_a_wrong_answer_fails_by_name(tmp_path, change, message):
    trials = store(spec_of(lambda names, seed: change(fine_tune(names, seed)), count=1), tmp_path).trials
    assert message in trials["message"][0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": {}}, "needs the key data.domains"),
        ({"data": {"domains": ["a"]}}, "two names or more"),
        ({"data": {"domains": ["a", "b", "a"]}}, "entry 2 is the same as entry 0"),
        ({"data": {"domains": NAMES, "source": "digits"}}, "takes the place of source"),
        ({"data": {"domains": NAMES, "test": 0.2}}, "data.test has no effect"),
        ({"learners": ["nearest-mean"]}, "needs the key data.source"),
        ({"kind": "class-order"}, "data.domains does not apply"),
    ],
)
def test_a_bad_spec_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        store(spec_of(count=2) | changes, tmp_path)


def test_the_orders_are_listed_without_a_learner(tmp_path):
    (tmp_path / "spec.toml").write_text(f'kind = "domain-order"\ndata.domains = {NAMES}\norders.count = 2')
    orders = json.loads(command("orders", tmp_path / "spec.toml").stdout)
    assert [sorted(name for [name] in order["tasks"]) for order in orders] == [sorted(NAMES)] * 2
