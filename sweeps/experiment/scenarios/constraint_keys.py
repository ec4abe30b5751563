"""`orders.before` and `orders.together`: read, and refused where no order meets them."""

import itertools
from collections.abc import Callable, Sequence

from sweeps.errors import InputError
from sweeps.orders.constraints import Constraints, find_conflict
from sweeps.orders.source import StepPlan
from sweeps.spec.model import OrderSpec
from sweeps.spec.section import Label

_MOST_NAMED = 8


def read_constraints(orders: OrderSpec, item_of: Callable[[Label, str], int]) -> Constraints:
    """`item_of` finds what a label names, given the key for messages."""

    def read(key: str) -> list[list[int]]:
        return [[item_of(label, f"orders.{key}") for label in labels] for labels in getattr(orders, key)]

    before = {pair for items in read("before") for pair in itertools.pairwise(items)}
    together = {tuple(sorted(set(items))) for items in read("together") if len(set(items)) > 1}
    return Constraints(tuple(sorted(before)), tuple(sorted(together)))


def refuse_conflict(plan: StepPlan, names: Sequence[str]) -> None:
    if plan.constraints and plan.easiest_first:
        raise InputError(
            "The easiest classes may break orders.before or orders.together. Name those of orders.initial."
        )
    if conflict := find_conflict(plan.sizes, plan.first or (), plan.constraints):
        sizes = ", ".join(map(str, plan.sizes[:_MOST_NAMED])) + (", ..." if len(plan.sizes) > _MOST_NAMED else "")
        start = " that starts with the classes of orders.initial or start" if plan.first else ""
        raise InputError(
            f"No order{start} in {len(plan.sizes):,} steps, of sizes {sizes}, has {_in_words(conflict, names)}. "
            "Drop one of these constraints, or change the steps."
        )


def refuse_broken(plan: StepPlan, items: Sequence[int], names: Sequence[str], key: str) -> None:
    step_of = plan.space().step_of(tuple(items))
    for constraint in plan.constraints.each_alone():
        if not constraint.hold(step_of):
            raise InputError(f"{key} does not have {_in_words(constraint, names)}, as the spec's constraints ask.")


def _in_words(constraints: Constraints, names: Sequence[str]) -> str:
    parts = [f"{names[earlier]!r} before {names[later]!r}" for earlier, later in constraints.before]
    parts += [f"{' and '.join(repr(names[item]) for item in items)} together" for items in constraints.together]
    more = f", and {len(parts) - _MOST_NAMED:,} more" if len(parts) > _MOST_NAMED else ""
    return ", and ".join(parts[:_MOST_NAMED]) + more
