"""The tables of a `bounds` sweep."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from sweeps.analysis.questions.bounds.estimates import Bounds, Estimates, StoredCurriculum
from sweeps.analysis.summary import Cell, Table
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import class_list
from sweeps.common.wording import counted

_TERMINAL_ROWS = 30
_TERMINAL_TIES = 3
_LONGEST_LIST = 120  # characters
_MOST_PAIRS = 10
_NUMBERS = ("Best order's sum", "Initial bound", "Sum of bounds")
_ESTIMATED = "Bounds on the Bayes error are estimates; the upper one is the leave-one-out kNN error."


def tables(estimates: Estimates) -> list[Table]:
    lead = estimates.lead
    notable = tabulate(
        "best_and_worst",
        f"Best, greedy and worst class order{estimates.scope}",
        [{"Order": order.method, **_steps(order), "Proven": "yes" if order.proven else "no"} for order in lead.notable],
        "The sum runs over the lower bounds of the initial classes and of all classes taught after each step. "
        "Proven means that no order in the same steps has a lower sum or, for the worst, a higher one.",
        numbers=_NUMBERS,
        in_terminal=_fits_a_line(estimates.classes),
    )
    pairs = tabulate(
        "confused_pairs",
        f"Most confused pairs of classes{estimates.scope}",
        [{"Class": a, "Other class": b, **_cells(bounds)} for a, b, bounds in estimates.confused_pairs(_MOST_PAIRS)],
        f"Each pair is judged on its own rows alone. {_ESTIMATED}",
        in_terminal=True,
    )
    own = [config for config in estimates.configs if config.setting == lead.setting]
    samples = tabulate(
        "bounds_by_rows",
        "Bounds on growing samples" + (f" ({lead.setting})" if lead.setting else ""),
        [{"k": config.k, "Rows": n, **_cells(bounds)} for config in own for n, bounds in config.by_rows.items()],
        f"All classes together, on stratified samples. {_ESTIMATED}",
    )
    return [*_settings(estimates), *notable, *_greedy(estimates), *pairs, *samples]


def _cells(bounds: Bounds) -> dict[str, Cell]:
    return {"Lower bound": bounds.lower, "Upper bound": bounds.upper}


def _settings(estimates: Estimates) -> list[Table]:
    is_grid = len(estimates.settings) > 1
    rows = []
    for config, bounds in estimates.ranking:
        rank = 1 + sum(other.upper < bounds.upper for peer, other in estimates.ranking if peer.k == config.k)
        named: dict[str, Cell] = (
            {"Features": config.setting, "k": config.k, "Rank": rank} if is_grid else {"k": config.k}
        )
        rows.append({**named, **_cells(bounds), "Best order's sum": config.best.total if config.best else None})
    return tabulate(
        "bounds",
        "Feature settings, ranked by their bounds" if is_grid else "Bounds of all classes together",
        rows,
        _ESTIMATED + (" Ranks hold within one k." if is_grid else ""),
        numbers=_NUMBERS,
        in_terminal=1 < len(rows) <= 2 * _TERMINAL_ROWS,
    )


def _fits_a_line(classes: Sequence[str]) -> bool:
    return len(class_list(classes)) <= _LONGEST_LIST


def _greedy(estimates: Estimates) -> list[Table]:
    """Tables 1.1 and 1.2 of Wenzel and Förstner, led by a short version where they would flood a terminal."""
    orders, classes = estimates.lead.greedy, estimates.classes
    by_size = [list(tied) for _, tied in itertools.groupby(orders, key=lambda order: order.n_initial)]
    caption = (
        "Each row starts from a set of classes with the lowest bound of its size, and always adds what keeps the "
        "bound lowest (Wenzel and Förstner 2009, algorithm 1). Sums compare only within one size. All are "
        "estimated lower bounds on the Bayes error."
    )
    is_cut = any((tied[0].n_ties or 0) > len(tied) for tied in by_size)
    is_short = len(orders) <= _TERMINAL_ROWS and _fits_a_line(classes)
    full = tabulate(
        "greedy_orders",
        f"Greedy class orders{estimates.scope}",
        map(_greedy_row, orders),
        caption + (" Of many tied starts, only the best are listed." if is_cut else ""),
        numbers=_NUMBERS,
        in_terminal=is_short,
    )
    numbers = {label: str(number) for number, label in enumerate(classes, 1)}
    if is_short or not _fits_a_line(list(numbers.values())):
        return full

    n_starts = min(max(_TERMINAL_ROWS // max(len(by_size), 1), 1), _TERMINAL_TIES)
    firsts = [order for tied in by_size for order in tied[:n_starts]]
    if not _fits_a_line(classes):
        firsts = [
            replace(order, initial=[numbers[c] for c in order.initial], added=[numbers[c] for c in order.added])
            for order in firsts
        ]
        caption += f" Classes by number: {'; '.join(f'{number} = {label}' for label, number in numbers.items())}."
    short = tabulate(
        "greedy_orders_short",
        f"Greedy class orders, at most {counted(n_starts, 'start')} of each size{estimates.scope}",
        map(_greedy_row, firsts),
        f"{caption} The full table is tables/greedy_orders.csv.",
        numbers=_NUMBERS,
        in_terminal=True,
    )
    return short + full


def _greedy_row(order: StoredCurriculum) -> dict[str, Cell]:
    start: dict[str, Cell] = {"Size": order.n_initial, "Initial classes": None, "Initial bound": order.step_bounds[0]}
    return {**start, **_steps(order), "Tied starts": order.n_ties}


def _steps(order: StoredCurriculum) -> dict[str, Cell]:
    """Steps of several classes are set apart by semicolons."""
    steps = (class_list(order.classes[start:stop]) for start, stop in itertools.pairwise(order.sizes))
    added = (", " if order.increment == 1 else "; ").join(steps)
    return {"Initial classes": class_list(order.initial), "Added in turn": added, "Sum of bounds": order.total}
