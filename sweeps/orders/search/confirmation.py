"""The runs on test rows that put a searched order to the proof."""

from collections.abc import Iterator, Sequence

from sweeps.orders.search.source import SearchedOrder
from sweeps.orders.source import OrderSource, RandomOrder, Reshuffled
from sweeps.spec.model import SearchSpec

_FEWEST_PAIRS, _MOST_PAIRS = 6, 100
_RUNS_PER_PAIR = 4


def n_pairs(search: SearchSpec) -> int:
    """A small budget means slow runs, so it is confirmed with fewer."""
    return min(_MOST_PAIRS, max(_FEWEST_PAIRS, search.budget // _RUNS_PER_PAIR))


def confirming(searched: Sequence[SearchedOrder], first_repeat: int) -> Iterator[tuple[OrderSource, int]]:
    """Sources and repeats. In a repeat, a start's searched orders and a new random one share seed and shuffle."""
    for plan in dict.fromkeys(source.plan for source in searched):
        for repeat in range(first_repeat, first_repeat + n_pairs(plan.search)):
            number = -1 - repeat  # the sweep's own random orders count up from 0
            for source in (
                RandomOrder(f"fresh-{repeat}", plan, number),
                *(each for each in searched if each.plan == plan),
            ):
                yield Reshuffled(source.name, plan, source, number), repeat
