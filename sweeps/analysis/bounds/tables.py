"""The tables of a `bounds` sweep."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from sweeps.analysis.bounds.estimates import Estimates, Order
from sweeps.analysis.style import class_list
from sweeps.analysis.summary import Cell, Column, Table
from sweeps.common.wording import counted

_TERMINAL_ROWS = 30
_TERMINAL_TIES = 3
_LONGEST_LIST = 120  # characters
_MOST_PAIRS = 10
_BOUND_COLUMNS = [Column(title=title, style="percent") for title in ("Lower bound", "Upper bound")]
_ESTIMATED = "Bounds on the Bayes error are estimates; the upper one is the leave-one-out kNN error."


def tables(estimates: Estimates) -> list[Table]:
    every = [
        _settings(estimates),
        _notable(estimates),
        *_greedy(estimates),
        _confused_pairs(estimates),
        _sample_counts(estimates),
    ]
    return [table for table in every if table.rows]


def _settings(estimates: Estimates) -> Table:
    is_grid = len(estimates.settings) > 1
    rows: list[list[Cell]] = []
    for config, bounds in estimates.ranking:
        peers = [other.knn_error for peer, other in estimates.ranking if peer.k == config.k]
        rank = 1 + sum(error < bounds.knn_error for error in peers)
        named: list[Cell] = [config.setting, config.k, rank] if is_grid else [config.k]
        rows.append([*named, *bounds, config.best.total if config.best else None])
    k = Column(title="k", style="integer")
    return Table(
        name="bounds",
        title="Feature settings, ranked by their bounds" if is_grid else "Bounds of all classes together",
        columns=[
            *([Column(title="Features"), k, Column(title="Rank", style="integer")] if is_grid else [k]),
            *_BOUND_COLUMNS,
            Column(title="Best order's sum", style="number"),
        ],
        rows=rows,
        caption=_ESTIMATED + (" Ranks hold within one k." if is_grid else ""),
        in_terminal=1 < len(rows) <= 2 * _TERMINAL_ROWS,
    )


def _fits_a_line(classes: Sequence[str]) -> bool:
    return len(class_list(classes)) <= _LONGEST_LIST


def _greedy(estimates: Estimates) -> list[Table]:
    """Like tables 1.1 and 1.2 of Wenzel and Förstner. Where that would flood a terminal, a short version leads."""
    orders, classes = estimates.lead.greedy, estimates.classes
    by_size = [list(tied) for _, tied in itertools.groupby(orders, key=lambda order: order.n_initial)]
    caption = (
        "Each row starts from a set of classes with the lowest bound of its size, and always adds what keeps the "
        "bound lowest (Wenzel and Förstner 2009, algorithm 1). Sums compare only within one size. All are "
        "estimated lower bounds on the Bayes error."
    )
    is_cut = any((tied[0].n_ties or 0) > len(tied) for tied in by_size)
    full = Table(
        name="greedy_orders",
        title=f"Greedy class orders{estimates.scope}",
        columns=[
            Column(title="Size", style="integer"),
            Column(title="Initial classes"),
            Column(title="Initial bound", style="number"),
            Column(title="Added in turn"),
            Column(title="Sum of bounds", style="number"),
            Column(title="Tied starts", style="integer"),
        ],
        rows=[_greedy_row(order) for order in orders],
        caption=caption + (" Of many tied starts, only the best are listed." if is_cut else ""),
        in_terminal=len(orders) <= _TERMINAL_ROWS and _fits_a_line(classes),
    )
    numbers = {label: str(number) for number, label in enumerate(classes, 1)}
    if full.in_terminal or not _fits_a_line(list(numbers.values())):
        return [full]

    n_starts = min(max(_TERMINAL_ROWS // max(len(by_size), 1), 1), _TERMINAL_TIES)
    firsts = [order for tied in by_size for order in tied[:n_starts]]
    if not _fits_a_line(classes):
        firsts = [
            replace(order, initial=[numbers[c] for c in order.initial], added=[numbers[c] for c in order.added])
            for order in firsts
        ]
        caption += f" Classes by number: {'; '.join(f'{number} = {label}' for label, number in numbers.items())}."
    short = Table(
        name="greedy_orders_short",
        title=f"Greedy class orders, at most {counted(n_starts, 'start')} of each size{estimates.scope}",
        columns=full.columns,
        rows=[_greedy_row(order) for order in firsts],
        caption=f"{caption} The full table is tables/{full.name}.csv.",
        in_terminal=True,
    )
    return [short, full]


def _greedy_row(order: Order) -> list[Cell]:
    return [order.n_initial, class_list(order.initial), order.step_bounds[0], _added(order), order.total, order.n_ties]


def _added(order: Order) -> str:
    """Steps of several classes are set apart by semicolons."""
    steps = (class_list(order.classes[start:stop]) for start, stop in itertools.pairwise(order.sizes))
    return (", " if order.increment == 1 else "; ").join(steps)


def _notable(estimates: Estimates) -> Table:
    return Table(
        name="best_and_worst",
        title=f"Best, greedy and worst class order{estimates.scope}",
        columns=[
            Column(title="Order"),
            Column(title="Initial classes"),
            Column(title="Added in turn"),
            Column(title="Sum of bounds", style="number"),
            Column(title="Proven"),
        ],
        rows=[
            [order.method, class_list(order.initial), _added(order), order.total, "yes" if order.proven else "no"]
            for order in estimates.lead.notable
        ],
        caption="The sum runs over the lower bounds of the initial classes and of all classes taught after each step. "
        "Proven means that no order in the same steps has a lower sum or, for the worst, a higher one.",
        in_terminal=_fits_a_line(estimates.classes),
    )


def _confused_pairs(estimates: Estimates) -> Table:
    return Table(
        name="confused_pairs",
        title=f"Most confused pairs of classes{estimates.scope}",
        columns=[Column(title="Class"), Column(title="Other class"), *_BOUND_COLUMNS],
        rows=[[pair.first, pair.second, *pair.bounds] for pair in estimates.confused_pairs(_MOST_PAIRS)],
        caption=f"Each pair is judged on its own rows alone. {_ESTIMATED}",
        in_terminal=True,
    )


def _sample_counts(estimates: Estimates) -> Table:
    configs = [config for config in estimates.configs if config.setting == estimates.lead.setting]
    return Table(
        name="bounds_by_rows",
        title="Bounds on growing samples" + (f" ({estimates.lead.setting})" if estimates.lead.setting else ""),
        columns=[Column(title="k", style="integer"), Column(title="Rows", style="integer"), *_BOUND_COLUMNS],
        rows=[[config.k, n_rows, *bounds] for config in configs for n_rows, bounds in config.by_rows.items()],
        caption=f"All classes together, on stratified samples. {_ESTIMATED}",
    )
