"""Small searches, which `bench_few_runs` also runs with the code of the first release. It prints their results."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import sweeps
from benchmarks.search_cases import cases
from benchmarks.task_cases import CASES, loaded_case
from sweeps.spec.model import ScoringSpec

_BUDGET = 17  # and 12 runs confirm the order
_LARGEST_LOSS = 8


def as_accuracies(order: Sequence[str], seed: int, number: int) -> list[dict[str, float]]:
    """That release needs a score from 0 to 1 for every task. Where a target is scored alone, all get its score."""
    case = loaded_case(number)
    steps = [{name: step[case.target[0] if case.target else name] for name in order} for step in case(order, seed)]
    if case.is_loss:
        return [{name: 1 - loss / _LARGEST_LOSS for name, loss in step.items()} for step in steps]
    return steps


def pick(number: int, seed: int) -> list[int]:
    """In 29 runs."""
    names = CASES[number].names
    spec = {
        "kind": "domain-order",
        "seed": seed,
        "data": {"domains": names},
        "orders": {"count": 0, "curricula": ["searched"]},
        "search": {"budget": _BUDGET},
        "learners": [{"run": as_accuracies, "params": {"number": number}}],
    }
    with tempfile.TemporaryDirectory() as out:
        trials = sweeps.run(spec, out, executor="serial", tracking=False, report=False).trials
    return [names.index(name) for name in trials.query("order_id == 'searched'").iloc[0]["domain_order"]]


def picks(number: int, n_sweeps: int) -> list[list[int]]:
    return [pick(number, seed) for seed in range(n_sweeps)]


def gains_of_classes(n_sweeps: int) -> dict[str, list[list[float]]]:
    """By case and sweep: what a budget of 20 gains in its confirmation, in average and in final accuracy."""
    gains: dict[str, list[list[float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, _, spec in cases(Path(folder)):
            spec["orders"] = spec["orders"] | {"count": 0, "curricula": ["searched"]}
            if "measure" not in ScoringSpec.model_fields:  # the first release knows accuracy alone
                del spec["scoring"]["measure"]
            for seed in range(n_sweeps):
                own = spec | {"seed": seed, "search": {"budget": 20}}
                trials = sweeps.run(own, f"{folder}/{name}", executor="serial", tracking=False, report=False).trials
                scores = trials[["avg_incremental_accuracy", "final_error"]] * [1, -1]
                is_found = trials["order_id"] == "searched"
                gains.setdefault(name, []).append((scores[is_found].mean() - scores[~is_found].mean()).tolist())
    return gains


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*map(int, sys.argv[2:]))))
