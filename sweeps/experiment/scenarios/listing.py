"""The sources that `[orders]` names, whether they arrange classes, tasks or domains."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sweeps.common.identity import random_stream
from sweeps.errors import InputError, did_you_mean, refuse_repeats
from sweeps.experiment.scenarios.constraint_keys import refuse_broken, refuse_conflict
from sweeps.orders.constraints import MOST_LISTED
from sweeps.orders.curricula import CvCurriculum, KnnCurriculum
from sweeps.orders.source import EnumeratedOrder, FixedOrder, OrderSource, RandomOrder, StepPlan
from sweeps.selection.searched_orders import SearchedOrder
from sweeps.spec.model import OrderSpec
from sweeps.spec.section import Label

# What `orders.curricula` may name. Each is called with its name and a step plan.
CURRICULA: dict[str, Callable[[str, StepPlan], OrderSource]] = {
    "greedy": partial(KnnCurriculum, method="greedy"),
    "optimal": partial(KnnCurriculum, method="optimal"),
    "worst": partial(KnnCurriculum, method="worst"),
    "greedy-cv": partial(CvCurriculum, method="greedy"),
    "optimal-cv": partial(CvCurriculum, method="optimal"),
    "worst-cv": partial(CvCurriculum, method="worst"),
    "searched": SearchedOrder,
    "searched-worst": partial(SearchedOrder, worst=True),
}


def needs_learner(curriculum: str) -> bool:
    return curriculum in CURRICULA and CURRICULA[curriculum](curriculum, StepPlan((), "mixed")).per_learner


def varied_orders(orders: OrderSpec, plan: StepPlan, names: Sequence[str]) -> Iterator[OrderSource]:
    """The random orders, or all; and the curricula. `names` are those of the items."""
    refuse_conflict(plan, names)
    if orders.count == "all":
        yield from _all_orders(plan)
    else:
        yield from (RandomOrder(f"random-{number}", plan, number) for number in range(orders.count))
    refuse_repeats(orders.curricula, "orders.curricula")
    for name in orders.curricula:
        if name not in CURRICULA:
            raise InputError(f"orders.curricula: there is no curriculum {name!r}. {did_you_mean(name, CURRICULA)}")
        if isinstance(source := CURRICULA[name](name, plan), KnnCurriculum) and not plan.increment:
            raise InputError(
                f"The curriculum {name} arranges single classes, in later steps of one size. "
                'For tasks, domains or uneven steps, use "searched".'
            )
        if isinstance(source, KnnCurriculum) and plan.constraints:
            raise InputError(f'The curriculum {name} cannot obey orders.before and orders.together. Use "searched".')
        yield source


def fixed_orders(
    orders: OrderSpec,
    plan: StepPlan,
    names: Sequence[str],
    items_of: Callable[[Sequence[Label] | str, str], Sequence[int]],
) -> list[OrderSource]:
    """`items_of` reads an entry of orders.fixed, given its key for messages."""
    fixed = [tuple(items_of(entry, f"orders.fixed.{position}")) for position, entry in enumerate(orders.fixed)]
    refuse_repeats(fixed, "orders.fixed")
    for position, items in enumerate(fixed):
        refuse_broken(plan, items, names, f"orders.fixed.{position}")
    return [
        FixedOrder(entry if isinstance(entry, str) else f"fixed-{position}", plan, items)
        for position, (entry, items) in enumerate(zip(orders.fixed, fixed, strict=True))
    ]


def _all_orders(plan: StepPlan) -> list[OrderSource]:
    """They run in a random sequence, so that an unfinished sweep holds a fair sample."""
    n_first = 0 if plan.start is None else plan.sizes[0]
    space = plan.space(plan.first or tuple(range(n_first)))
    place_of = {item: place for place, item in enumerate(space.free)}
    if space.count > MOST_LISTED:
        count = f"{space.count:,}" if space.count < 10**15 else "too many"
        raise InputError(
            f'orders.count = "all" would run {count} orders; the limit is {MOST_LISTED:,}. '
            "Give a number of random ones."
        )
    sources = [
        EnumeratedOrder(f"order-{number}", plan, number, tuple(place_of[item] for item in order[n_first:]))
        for number, order in enumerate(space.all())
    ]
    return [sources[at] for at in random_stream(0, "all orders").permutation(len(sources))]
