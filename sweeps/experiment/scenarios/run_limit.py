"""`orders.max_runs`: how the runs of a configuration are divided among random orders, reruns and searches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sweeps.common.wording import counted
from sweeps.errors import InputError
from sweeps.experiment.plan import grouped
from sweeps.orders.source import BalancedOrder, OrderSource, Reshuffled
from sweeps.selection.search_trials import search_trials
from sweeps.selection.searched_orders import SearchedOrder
from sweeps.spec.model import Spec
from sweeps.store.trial import ENUMERATED

_RUNS_PER_RERUN = 3
_RUNS_PER_RUN_OF_THE_PICK = 5
_RUNS_PER_RANDOM_ORDER = 4  # where the search does not learn from those
_LEAST_START, _MOST_START = 0.4, 0.6  # the share of the random orders where it does
_MOST_OF_THE_PICK = 40
_MOST_RANDOM_ORDERS = 100


@dataclass
class LimitedRuns:
    """What is planned within the limit. A higher limit plans all the same trials of functions, and more."""

    sources: list[OrderSource] = field(default_factory=list)  # that run once for each repeat
    later: list[tuple[OrderSource, int]] = field(default_factory=list)  # the trials of searches, with their repeats
    most_reruns: int = 0  # for each start


def within_limit(spec: Spec, sources: Sequence[OrderSource], *, has_rows: bool) -> LimitedRuns:
    """From the sources that the spec would have without a limit."""
    orders = spec.orders
    assert orders.max_runs is not None
    random = [source for source in sources if source.origin in ("random", ENUMERATED)]
    searches = [source for source in sources if isinstance(source, SearchedOrder)]
    named = [source for source in sources if source.origin not in ("random", ENUMERATED) and source not in searches]
    _refuse_further_runs(spec, bool(searches))
    by_start = grouped(searches or random, lambda source: source.plan.start)
    needed = orders.repeats * len(named) + sum(_fewest_runs(spec, own) for own in by_start.values())
    if needed > orders.max_runs:
        raise InputError(
            f"orders.max_runs = {orders.max_runs} is too few: the spec's orders need {counted(needed, 'run')}. "
            "Raise it, or ask for fewer orders."
        )
    runs = LimitedRuns(list(named))
    n_left = (orders.max_runs - orders.repeats * len(named)) // max(1, len(by_start))
    if not by_start:
        runs.most_reruns = n_left
    for own in by_start.values():
        if searches:
            _add_searches(runs, [each for each in searches if each in own], n_left, has_rows)
        else:
            _add_random_orders(runs, spec, own, n_left)
    return runs


def _refuse_further_runs(spec: Spec, has_search: bool) -> None:
    orders = spec.orders
    with_own_runs = {
        "tune": any(learner.tune for learner in spec.learners),
        "orders.control": orders.control,
        "orders.early_stop": orders.early_stop,
        "orders.exhaustive": orders.exhaustive,
    }
    for key, is_set in with_own_runs.items():
        if is_set:
            raise InputError(f"{key} needs extra runs, which orders.max_runs cannot limit. Remove one of them.")
    if has_search and orders.repeats > 1:
        raise InputError("In a search within orders.max_runs, every run has a seed of its own. Remove orders.repeats.")


def _fewest_runs(spec: Spec, of_one_start: Sequence[OrderSource]) -> int:
    if isinstance(of_one_start[0], SearchedOrder):
        return 1
    return spec.orders.repeats * (len(of_one_start) if spec.orders.count == "all" else 1)


def _add_random_orders(runs: LimitedRuns, spec: Spec, random: Sequence[OrderSource], n_runs: int) -> None:
    orders = spec.orders
    count = len(random)
    if orders.count != "all":
        n_reruns = n_runs // _RUNS_PER_RERUN if orders.reruns is None else min(orders.reruns, n_runs // 2)
        count = min(count, max(1, (n_runs - n_reruns) // orders.repeats))
    runs.sources += random[:count]
    runs.most_reruns = n_runs - count * orders.repeats


def _add_searches(runs: LimitedRuns, searches: Sequence[SearchedOrder], n_runs: int, has_rows: bool) -> None:
    """The random orders are what a pick is measured against. Its runs show what chance does, so there are no reruns."""
    plan = searches[0].plan
    n_random = round(n_runs / _RUNS_PER_RANDOM_ORDER) if has_rows else _size_of_start(n_runs, plan.n_items)
    n_random = min(max(1, n_random), _MOST_RANDOM_ORDERS)
    runs.sources += [BalancedOrder(f"random-{number}", plan, number) for number in range(n_random)]
    n_each = (n_runs - n_random) // len(searches)
    n_of_pick = min(_MOST_OF_THE_PICK, n_each, max(1, round(n_runs / len(searches) / _RUNS_PER_RUN_OF_THE_PICK)))
    for search in searches:
        if n_each and not has_rows:
            runs.later += search_trials(search, n_each - n_of_pick, n_of_pick)
        elif n_each > n_of_pick:
            budget = search.plan.search.model_copy(update={"budget": n_each - n_of_pick})
            limited = replace(search, plan=replace(search.plan, search=budget))
            runs.sources.append(limited)
            for repeat in range(1, n_of_pick):
                runs.later.append((Reshuffled(limited.name, limited.plan, limited, -1 - repeat), repeat))


def _size_of_start(n_runs: int, n_items: int) -> int:
    """A whole square of balanced orders, if that leaves enough runs.

    >>> [_size_of_start(20, n_items) for n_items in (5, 10, 30)]
    [8, 10, 12]
    """
    return max(round(_LEAST_START * n_runs), min(n_items, round(_MOST_START * n_runs)))
