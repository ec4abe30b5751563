"""Prints the orders that the first release finds in 29 runs. `bench_few_runs` starts it with that release's code."""

import json
import sys
import tempfile
from collections.abc import Sequence

import sweeps
from benchmarks.task_cases import CASES, loaded_case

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


if __name__ == "__main__":
    print(json.dumps([pick(int(sys.argv[1]), seed) for seed in range(int(sys.argv[2]))]))
